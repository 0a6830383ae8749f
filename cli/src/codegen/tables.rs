//! The C tables that `vtcm_plan_init` takes.

use vtcm::plan::{Plan, Use};

use super::syntax::lines;

/// Defines `PREFIX_tables` and `PREFIX_STORAGE`. A plan has no `homes` and no `uses`.
pub fn c_tables(
    prefix: &str,
    stays: Plan<'_>,
    homes: Option<Plan<'_>>,
    uses: &[(usize, Use)],
) -> String {
    let (upper, lower) = (prefix.to_ascii_uppercase(), prefix.to_ascii_lowercase());
    let mut text = String::new();
    let mut array = |kind: &str, name: &str, fields: &str, rows: Vec<String>| {
        // C has no empty arrays.
        if rows.is_empty() {
            return "NULL, 0u".to_owned();
        }
        let body = lines(&rows, |row| format!("    {{{row}, {{0u}}}},"));
        text +=
            &format!("/* {fields} */\nstatic const {kind} {lower}_{name}[] = {{\n{body}}};\n\n");
        format!("{lower}_{name}, {}u", rows.len())
    };
    let (stays, homes) = (places(stays), homes.map(places).unwrap_or_default());
    let (place_count, use_count) = (stays.len() + homes.len(), uses.len());
    let fields = "lower, upper, size, offset, align, pad, replaces";
    let stays = array("vtcm_place", "stays", fields, stays);
    let homes = array("vtcm_place", "homes", fields, homes);
    let uses =
        array("vtcm_use", "uses", "step, action, tensor, stay", uses.iter().map(usage).collect());
    format!(
        "\
{text}/* For vtcm_plan_init: the tables, and the bytes of storage that they need. */
static const vtcm_tables {lower}_tables = {{{stays}, {homes}, {uses}, {{0u}}}};
#define {upper}_STORAGE VTCM_PLAN_STORAGE({place_count}u, {use_count}u)
"
    )
}

fn places(plan: Plan<'_>) -> Vec<String> {
    let rows = plan.tensors().iter().zip(plan.offsets()).map(|(it, offset)| {
        let (steps, size, align) = (it.steps(), it.size(), it.align());
        let pad = if size.next_multiple_of(align) == it.footprint() { 0 } else { it.footprint() };
        let replaces = it.donor().map_or(0, |donor| donor + 1);
        format!(
            "{}u, {}u, {size}u, {offset}u, {align}u, {pad}u, {replaces}u",
            steps.start, steps.end
        )
    });
    rows.collect()
}

fn usage(&(step, usage): &(usize, Use)) -> String {
    let action = match usage {
        Use::Read { .. } => "READ",
        Use::Fill { .. } => "FILL",
        Use::Write { .. } => "WRITE",
        Use::Spill { .. } => "SPILL",
        Use::StreamIn { .. } => "STREAM_IN",
        Use::StreamOut { .. } => "STREAM_OUT",
        Use::Tiles { .. } => "SCRATCH",
        Use::Update { fill: false, spill: false, .. } => "UPDATE",
        Use::Update { fill: true, spill: false, .. } => "FILL_UPDATE",
        Use::Update { fill: false, spill: true, .. } => "UPDATE_SPILL",
        Use::Update { fill: true, spill: true, .. } => "FILL_UPDATE_SPILL",
        Use::StreamUpdate { .. } => "STREAM_UPDATE",
        _ => unreachable!("the scheduler makes no other use"),
    };
    let (tensor, stay) = (usage.tensor().unwrap_or(0), usage.stay().unwrap_or(0));
    format!("{step}u, VTCM_USE_{action}, {tensor}u, {stay}u")
}
