//! `--spill`, and the files that show a schedule.

use vtcm::plan::{Plan, Schedule};

use crate::models::with_models;
use crate::{Folder, highest_byte};

pub const RESNET50: &str = include_str!("../../../traces/resnet50-uses.csv");
/// Has every kind of use, and ids that are awkward in XML, source code and spreadsheets.
const SMALL: &str = "\
id,lower,upper,size,uses,kind,alias
in,0,1,512,0,input,
=skip<&>,0,6,512,0 1 5,,in
tiles,1,3,256,1 2,,
wide,2,4,2048,2 3,,
\"a \"\"b\"\" */\",3,5,768,3 4,,
small,4,6,128,4 5,,
out,5,6,128,5,output,small
";
const SMALL_FLAGS: &str = "plan t.csv --spill --in-place --capacity 1K";

mod generated {
    include!("generated/schedule.rs");
}

#[test]
fn resnet_gets_the_least_traffic_and_its_schedule_is_a_plan() {
    let folder = Folder::with(RESNET50);
    for line in include_str!("../../../traces/optimum.tsv").lines().skip(1) {
        let numbers: Vec<u64> =
            line.split('\t').skip(1).map(|cell| cell.parse().unwrap()).collect();
        let [capacity, streamed, least] = numbers[..] else { panic!("{line}") };
        let json = folder
            .run(&format!("plan t.csv --spill --capacity {capacity} --schedule s.csv --json"))
            .json(0);
        let traffic = json["spill_bytes"].as_u64().unwrap() + json["fill_bytes"].as_u64().unwrap();
        assert!(
            traffic == least
                && json["traffic_lower_bound_bytes"] == least
                && json["streamed_steps"] == streamed
        );
        assert!(highest_byte(&folder.read("s.csv")) <= capacity);
        folder.run(&format!("plan s.csv --capacity {capacity}")).exits(0);
    }
    insta::assert_snapshot!(folder.run("plan t.csv --spill --capacity 2MiB").exits(0));
    assert!(
        folder.run("plan t.csv --spill --capacity 4MiB").exits(0).contains("fits with no spills")
    );
}

#[test]
fn a_written_plan_can_be_scheduled() {
    let folder = with_models();
    folder.run("plan m.onnx --dim batch=1 -o out.csv").exits(0);
    let summary = folder.run("plan out.csv --spill --in-place --capacity 8K").exits(0);
    assert!(summary.contains("fits with no spills") && summary.contains("it ignored 6 pins"));
}

#[test]
fn a_model_names_its_streamed_operators() {
    let json = with_models().run("plan m.onnx --dim batch=1 --spill --capacity 9K --json").json(0);
    assert_eq!(json["streamed_operators"], serde_json::json!([{"step": 3, "name": "sum"}]));
}

#[test]
fn the_schedule_and_its_map_keep_ids_as_text() {
    let folder = Folder::with(SMALL);
    insta::assert_snapshot!(
        folder.run(&format!("{SMALL_FLAGS} --svg m.svg --schedule -")).exits(0)
    );
    let svg = folder.read("m.svg");
    let map = roxmltree::Document::parse(&svg).unwrap();
    let of_class =
        |class| map.descendants().filter(move |node| node.attribute("class") == Some(class));
    let arrows =
        |class| of_class(class).next().unwrap().attribute("d").unwrap().matches('M').count();
    assert_eq!((of_class("streamed").count(), arrows("spill"), arrows("fill")), (2, 2, 2));
}

#[test]
fn the_rust_is_a_schedule_that_the_library_accepts() {
    let written = Folder::with(SMALL).run(&format!("{SMALL_FLAGS} --rust -")).exits(0);
    assert_eq!(written, include_str!("generated/schedule.rs"));
    let scratch = &mut [0; Schedule::scratch_len(generated::STAY_COUNT, generated::COUNT)];
    let stays = Plan::check(&generated::STAYS, &generated::STAY_OFFSETS, scratch).unwrap();
    let homes = Plan::check(&generated::HOMES, &generated::HOME_OFFSETS, scratch).unwrap();
    Schedule::check(stays, homes, &generated::USES, scratch).unwrap();
    assert_eq!(generated::NAMES[generated::index::SKIP], "=skip<&>");
}

#[test]
#[cfg(target_os = "linux")]
fn the_header_compiles_and_gives_the_traffic() {
    let folder = Folder::with(SMALL);
    let json = folder.run(&format!("{SMALL_FLAGS} --header s.h --prefix net --json")).json(0);
    folder.write(
        "main.c",
        "#include <stdio.h>\n#include \"s.h\"\nint main(void) {
            size_t bytes = 0;
            for (size_t i = 0; i < NET_USE_COUNT; i++)
                if (net_uses[i].action == VTCM_USE_FILL || net_uses[i].action == VTCM_USE_STREAM_IN)
                    bytes += net_homes[net_uses[i].tensor].size;
            return printf(\"%zu\", bytes - net_homes[NET_TENSOR_IN].size) < 0;
        }\n",
    );
    folder.write("vtcm.h", include_str!("../../../capi/include/vtcm.h"));
    let filled =
        folder.shell("cc -std=c99 -Wall -Wextra -pedantic -Werror -I. main.c && ./a.out").exits(0);
    assert_eq!(filled, json["fill_bytes"].to_string());
}

#[test]
fn what_cannot_be_scheduled_is_refused() {
    for (trace, flags, expected) in [
        (SMALL, "--spill", "--capacity"),
        (SMALL, "--schedule s.csv --capacity 1K", "--spill"),
        (
            SMALL,
            "--spill --capacity 1K --tile-bytes 2K",
            "tiles of 2048 B, aligned to 128 B, do not fit in 1024 B",
        ),
        (SMALL, "--spill --capacity 0", "do not fit in 0 B"),
        ("id,lower,upper,size\na,0,9000000000,1", "--spill --capacity 1K", "9000000000 uses"),
    ] {
        let run = Folder::with(trace).run(&format!("plan t.csv {flags}"));
        assert!(run.code == 2 && run.stderr.contains(expected), "{flags}: {}", run.stderr);
    }
}

#[test]
fn traffic_is_called_optimal_only_if_nothing_is_streamed() {
    let rows = "id,lower,upper,size,uses\na,0,3,512,0 2\nb,1,2,1024,1\n";
    let headline = |flags: &str| {
        let summary = Folder::with(rows).run(&format!("plan t.csv --spill {flags}")).exits(0);
        summary.lines().next().unwrap().to_owned()
    };
    assert_eq!(
        headline("--capacity 1024"),
        "t.csv: fits as a schedule; the traffic is proved optimal"
    );
    assert_eq!(
        headline("--capacity 896"),
        "t.csv: fits as a schedule with 1 streamed step, whose repeated reads are not counted"
    );
}

#[test]
fn tiles_take_the_largest_hole_unless_their_size_is_given() {
    let folder = Folder::with("id,lower,upper,size,uses\na,0,3,512,0 2\nb,1,2,4096,1\n");
    for (flags, tiles) in [("", "tiles@1,1,2,1536,"), (" --tile-bytes 256", "tiles@1,1,2,256,")] {
        let stays =
            folder.run(&format!("plan t.csv --spill --capacity 2K --schedule -{flags}")).exits(0);
        assert!(stays.contains(tiles), "{stays}");
    }
}
