use roxmltree::Document;

use crate::{AWKWARD, Folder, KWS, RESNET50};

/// The hover texts of a map, which must be well formed, with every tensor inside the picture.
fn hover_texts(svg: &str) -> Vec<String> {
    let document = Document::parse(svg).unwrap();
    let root = document.root_element();
    let number = |node: roxmltree::Node<'_, '_>, name| -> f64 {
        node.attribute(name).map_or(0.0, |text| text.parse().unwrap())
    };
    for rect in root.descendants().filter(|node| node.has_tag_name("rect")) {
        for (start, extent) in [("x", "width"), ("y", "height")] {
            assert!(number(rect, start) >= 0.0 && number(rect, extent) > 0.0);
            assert!(number(rect, start) + number(rect, extent) <= number(root, extent));
        }
    }
    let titles = root.descendants().filter(|node| node.has_tag_name("title"));
    titles.map(|title| title.text().unwrap().into()).collect()
}

#[test]
fn a_small_map() {
    let folder = Folder::with(KWS);
    folder.run("plan t.csv --capacity 15K --svg m.svg").exits(1);
    assert_eq!(hover_texts(&folder.read("m.svg")).len(), 14);
    insta::assert_snapshot!(folder.read("m.svg"));
}

#[test]
fn ids_stay_text() {
    let folder = Folder::with(&format!("{AWKWARD}\"]]>\u{1}\n\",0,1,1\n"));
    folder.run("plan t.csv --svg m.svg").exits(0);
    let texts = hover_texts(&folder.read("m.svg"));
    assert!(texts[3].starts_with("say \"<b>&*/??/\": 100 B, steps [3, 6), offset "), "{texts:?}");
    assert!(texts[5].starts_with("]]>\\u{1}: 1 B"), "{texts:?}");
}

#[test]
fn a_replay_shows_scattered_and_refused_tensors() {
    let folder = Folder::with(RESNET50);
    folder.run("replay t.csv --capacity 2408448 --segment 128 --svg m.svg").exits(0);
    let texts = hover_texts(&folder.read("m.svg"));
    assert!(texts.len() == 177 && texts.iter().any(|text| text.ends_with(" blocks")));
    folder.run("replay t.csv --capacity 1M --svg m.svg").exits(1);
    assert!(hover_texts(&folder.read("m.svg")).last().unwrap().ends_with("refused"));
}

#[test]
fn scattered_segments_are_merged_and_large_blocks_keep_their_names() {
    // The odd rows leave 2,000 holes, and each later tensor is spread over them all.
    let comb = (0..4000).map(|id| format!("{id},0,{},128\n", 1 + id % 2 * 100));
    let spread = (1..100).map(|step| format!("spread{step},{step},{},256000\n", step + 1));
    let rows: String = comb.chain(spread).collect();
    let folder = Folder::with(&format!("id,lower,upper,size\nlarge,0,101,512K\n{rows}"));
    folder.run("replay t.csv --capacity 1036288 --segment 128 --svg m.svg").exits(0);
    let svg = folder.read("m.svg");
    assert!(svg.len() < 100_000 && svg.contains("small blocks, darker where fuller"));
    let texts = hover_texts(&svg);
    assert!(texts.len() == 1 && texts[0].starts_with("large: 524288 B"), "{texts:?}");

    // The merged half of the memory is full but for one step: 816 by about 205 pixels.
    let document = Document::parse(&svg).unwrap();
    let mut merged = document.descendants().filter(|it| it.attribute("class") == Some("merged"));
    let runs = merged.next_back().unwrap().attribute("d").unwrap().split('M').skip(1);
    let length: f64 = runs.map(|run| run.split_once('h').unwrap().1.parse::<f64>().unwrap()).sum();
    assert!((160_000.0..170_000.0).contains(&(2.0 * length)), "{length}");
}

#[test]
fn many_steps_or_long_ids_do_not_swell_a_map() {
    let many = (0..50_000).map(|id| format!("{id},{id},{},{}\n", id + 2, 128 * (1 + id % 7)));
    let long = (0..4000).map(|id| format!("{id}{},{id},{},128\n", "&".repeat(600), id + 1));
    for (rows, most_bytes) in [(many.collect::<String>(), 500_000), (long.collect(), 6 << 20)] {
        let folder = Folder::with(&format!("id,lower,upper,size\n{rows}"));
        folder.run("plan t.csv --budget 0 --svg m.svg").exits(0);
        let svg = folder.read("m.svg");
        assert!(svg.len() < most_bytes && svg.contains("class=\"merged\""), "{}", svg.len());
        assert!(hover_texts(&svg).iter().all(|text| text.len() < 600));
    }
}
