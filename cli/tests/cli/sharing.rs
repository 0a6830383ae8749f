//! `--in-place`.

use crate::Folder;
use crate::spill::RESNET50;

#[test]
fn resnet_fits_in_place_and_the_failure_says_so() {
    let folder = Folder::with(RESNET50);
    let failure = folder.run("plan t.csv --capacity 2MiB").exits(1);
    assert!(failure.contains("--in-place lowers the max load to 1806336 B (1.72 MiB), within"));
    assert!(failure.contains("--spill makes a schedule"), "{failure}");
    let json = folder.run("plan t.csv --capacity 2MiB --in-place -o out.csv --json").json(0);
    assert!(
        json["peak_bytes"] == 1_806_336
            && json["max_load_bytes"] == 1_806_336
            && json["optimal"] == true
    );
    // The written plan is valid only under the flag.
    folder.run("plan out.csv --capacity 2MiB --in-place").exits(0);
    assert!(folder.run("plan out.csv").exits(1).contains("two pinned offsets clash"));
}

#[test]
fn an_unsafe_alias_is_not_followed() {
    for (rows, peak, reason) in [
        ("a,0,3,128,,\nb,1,3,128,,a", 256, "\"b\": \"a\" is still needed"),
        ("a,0,2,128,,\nb,1,3,256,,a", 384, "has another size"),
        ("a,0,2,128,output,\nb,1,3,128,,a", 256, "is an output or a weight"),
        ("a,0,2,128,,\nb,1,3,128,,a\nc,1,3,128,,a", 256, "a third tensor"),
        ("a,0,1,128,,b\nb,0,1,128,,a", 128, "a third tensor"),
    ] {
        let folder = Folder::with(&format!("id,lower,upper,size,kind,alias\n{rows}\n"));
        let json = folder.run("plan t.csv --in-place --json").json(0);
        assert!(
            json["peak_bytes"] == peak && json["notes"][0].as_str().unwrap().contains(reason),
            "{json}"
        );
    }
}

#[test]
fn the_new_columns_count_only_under_the_new_flags() {
    let folder = Folder::with(
        "id,lower,upper,size,uses,kind,alias\na,0,2,128,7,,\nb,1,3,128,,,nobody\nc,0,1,1,,conv,\n",
    );
    assert_eq!(folder.run("plan t.csv --json").json(0)["peak_bytes"], 256);
    assert!(folder.run("plan t.csv --in-place").stderr.contains("line 3: alias \"nobody\" is not"));
    let refusal = folder.run("plan t.csv --spill --capacity 1K").stderr;
    assert!(refusal.contains("line 2: the use at step 7 is outside the life [0, 2)"), "{refusal}");
}

#[test]
fn state_keeps_its_bytes_under_any_flags() {
    let rows = "a,0,1,128,,\nh,0,2,128,state,a\nb,1,3,128,,h\nc,2,3,256,,";
    let folder = Folder::with(&format!("id,lower,upper,size,kind,alias\n{rows}\n"));
    for flags in ["", " --in-place"] {
        let json = folder.run(&format!("plan t.csv -o out.csv --json{flags}")).json(0);
        assert_eq!(json["peak_bytes"], 512);
        assert!(folder.read("out.csv").contains("\nh,0,3,128,state,a,"));
        assert_eq!(crate::highest_byte(&folder.read("out.csv")), 512);
    }
}
