use super::Verdict::{self, Breaks, HasUpgradeStep, NeverShown};
use super::{Promise, shown_in, upgraded};
use crate::Part;

const PAGE: &str = "
A `Pool` can shrink. Run `vtcm plan -o out.csv --spill`, and read `peak_bytes`. See `hardware-dma`.

```rust
let free = Pool::new(region).stats().free;
```
";

const POOL: &str = "pub struct vtcm::Pool<'a>";
const NEW: &str = "impl<T0: vtcm::Lock<u8>> vtcm::Pool<'a, T0> | pub const fn new(usize) -> Self";
const STATS: &str = "impl vtcm::Pool<'a> | pub fn stats(&self) -> vtcm::Stats";
const SHRINK: &str = "impl vtcm::Pool<'a> | pub fn shrink(&self) -> vtcm::Spare";
const SEND: &str = "[std] impl<T0> Send for vtcm::Pool<'_, T0> where T0: vtcm::Lock<u8>";
const STATS_TYPE: &str = "pub struct vtcm::Stats";
const FREE: &str = "pub vtcm::Stats::free: usize";
const HOLES: &str = "pub vtcm::Stats::holes: usize";
const FIELDS: &str = "vtcm::Stats is exactly {free, holes}";
const SPARE_NEW: &str = "impl vtcm::Spare | pub fn new() -> Self";
const FROM_SPARE: &str = "impl From<vtcm::Spare> for vtcm::Pool<'_>";
const RUST: [&str; 11] =
    [POOL, NEW, STATS, SHRINK, SEND, STATS_TYPE, FREE, HOLES, FIELDS, SPARE_NEW, FROM_SPARE];

fn judge(part: Part, changelog: &str, broken: &[&str]) -> Vec<Verdict> {
    let promise =
        Promise { shown: shown_in(PAGE).collect(), upgraded: upgraded(changelog, "0.2.0") };
    let record = if matches!(part, Part::Rust) { &RUST } else { broken };
    promise.judge(part, &record.join("\n"), broken)
}

fn steps(items: &str) -> String {
    format!("### From 0.2.0\n\n| If you use | Then |\n|---|---|\n| {items} | Use `Pool::new` |\n")
}

#[test]
fn what_a_page_shows_must_hold() {
    assert_eq!(judge(Part::Rust, "", &[POOL, NEW, STATS, SEND, FREE, FIELDS]), [Breaks; 6]);
    assert_eq!(judge(Part::Rust, "", &["feature hardware-dma"]), [Breaks]);
    assert_eq!(judge(Part::C, "", &["function vtcm_rare: void (void)"]), [Breaks]);
    let flags =
        ["vtcm plan --spill", "vtcm plan --output VALUE is also -o", "vtcm plan argument 1"];
    assert_eq!(judge(Part::Flags, "", &flags), [Breaks; 3]);
    assert_eq!(judge(Part::Json, "", &["vtcm plan (exit 0): .peak_bytes is a number"]), [Breaks]);
}

#[test]
fn what_no_page_shows_as_code_may_go() {
    assert_eq!(judge(Part::Rust, "", &[SHRINK, HOLES, SPARE_NEW, FROM_SPARE]), [NeverShown; 4]);
    assert_eq!(judge(Part::Flags, "", &["vtcm plan --rare VALUE defaults to 1"]), [NeverShown]);
    assert_eq!(judge(Part::Json, "", &["vtcm plan (exit 0): .a[].b is null"]), [NeverShown]);
}

#[test]
fn a_step_covers_its_own_item_only() {
    let judge = |part, items, broken: &[&str]| judge(part, &steps(items), broken);
    assert_eq!(judge(Part::Rust, "`Pool::stats()`", &[STATS, NEW]), [HasUpgradeStep, Breaks]);
    assert_eq!(judge(Part::Rust, "`Other::stats`, Pool, `stats`", &[STATS]), [Breaks]);
    assert_eq!(judge(Part::Rust, "`Stats::free`", &[FREE, FIELDS]), [HasUpgradeStep; 2]);
    assert_eq!(judge(Part::Rust, "`Stats::free`", &[STATS_TYPE]), [Breaks]);
    let c = [
        "struct vtcm_span on hexagon [sizeof=4, align=4] { 0: size_t size }",
        "function vtcm_fill: void (struct vtcm_span *)",
    ];
    assert_eq!(judge(Part::C, "`vtcm_span.size`", &c), [HasUpgradeStep, Breaks]);
    let flags = ["vtcm plan --spill", "vtcm replay --spill"];
    assert_eq!(judge(Part::Flags, "`vtcm plan --spill`", &flags), [HasUpgradeStep, Breaks]);
    let key = "vtcm plan --capacity 4K (exit 1): .peak_bytes is a number";
    assert_eq!(judge(Part::Json, "`peak_bytes`", &[key]), [HasUpgradeStep]);
}

#[test]
fn a_step_for_a_type_covers_signatures_only_if_the_type_is_gone() {
    let changelog = steps("`Stats`");
    assert_eq!(judge(Part::Rust, &changelog, &[STATS_TYPE, FREE, STATS]), [HasUpgradeStep; 3]);
    assert_eq!(judge(Part::Rust, &changelog, &[FREE, STATS]), [HasUpgradeStep, Breaks]);
}

#[test]
fn a_mention_elsewhere_in_the_changelog_is_no_step() {
    for changelog in [
        steps("`Pool::stats`").replace("0.2.0", "0.1.0"),
        steps("`Pool::stats`").replace("Use `Pool::new`", ""),
        steps("`Other`") + "\n`Pool::stats` is gone.\n\n## Unreleased\n\n| `Pool::stats` | Gone |",
    ] {
        assert_eq!(judge(Part::Rust, &changelog, &[STATS]), [Breaks], "{changelog}");
    }
}
