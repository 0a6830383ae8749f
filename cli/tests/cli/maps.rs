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
