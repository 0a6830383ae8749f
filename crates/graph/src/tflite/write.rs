//! Adds TensorFlow Lite Micro's offline plan to a model.
//!
//! The old file is kept whole, behind a new root table that refers into it. So operators and
//! options that this reader does not know survive unchanged.

use anyhow::{Context, Result, ensure};
use flatbuffers::{
    FLATBUFFERS_MAX_BUFFER_SIZE, FlatBufferBuilder, TableFinishedWIPOffset, WIPOffset,
};

use super::schema::{
    Field, IDENTIFIER, RESOURCE, buffer, metadata, model, operator, subgraph, tensor,
};
use super::tables::{Table, Tables};

const PLAN_NAME: &str = "OfflineMemoryAllocation";
const PLAN_VERSION: i32 = 1;
/// The offset of a tensor that the runtime places itself.
const UNPLANNED: i32 = -1;
/// What the runtime aligns tensors to.
const TENSOR_ALIGN: usize = 16;
/// The old file moves by a multiple of this, so that its weights stay aligned.
const FILE_ALIGN: usize = 128;
/// How many fields beyond the known ones are looked for in the root table.
const FUTURE_FIELDS: u16 = 32;

type Offset = WIPOffset<TableFinishedWIPOffset>;

/// `planned` has indices among the first subgraph's tensors, each with its offset.
pub fn with_offsets(file: &[u8], planned: impl Iterator<Item = (usize, usize)>) -> Result<Vec<u8>> {
    let mut tables = Tables::new(file);
    let root = tables.root()?;
    check_movable(&mut tables, root)?;
    let plan = plan_words(&mut tables, root, planned)?;
    let buffers = tables.tables(root, model::BUFFERS)?;
    let mut entries = Vec::new();
    for entry in tables.tables(root, model::METADATA)? {
        if tables.bytes(entry, metadata::NAME)? != PLAN_NAME.as_bytes() {
            entries.push(entry);
        }
    }
    let room = file.len() + 4 * (plan.len() + buffers.len() + entries.len()) + 8 * FILE_ALIGN;
    ensure!(room < FLATBUFFERS_MAX_BUFFER_SIZE, "with a plan, the model would pass 2 GiB");

    // The builder works from the end of the file, and counts positions back from there.
    let mut builder = FlatBufferBuilder::with_capacity(room);
    let old_start = builder.create_vector(file).value() - 4;
    let old = |position: usize| Offset::new(old_start - position as u32);
    let mut buffers: Vec<_> = buffers.into_iter().map(|Table(at)| old(at)).collect();
    let mut entries: Vec<_> = entries.into_iter().map(|Table(at)| old(at)).collect();
    if buffers.is_empty() {
        // Tensors with no data refer to buffer 0.
        let table = builder.start_table();
        buffers.push(builder.end_table(table));
    }

    let data = builder.create_vector(&Vec::from_iter(plan.into_iter().flat_map(i32::to_le_bytes)));
    let name = builder.create_string(PLAN_NAME);
    let table = builder.start_table();
    builder.push_slot_always(metadata::NAME.slot(), name);
    builder.push_slot_always(metadata::BUFFER.slot(), buffers.len() as u32);
    entries.push(builder.end_table(table));
    let table = builder.start_table();
    builder.push_slot_always(buffer::DATA.slot(), data);
    buffers.push(builder.end_table(table));

    let (buffers, entries) = (builder.create_vector(&buffers), builder.create_vector(&entries));
    let table = builder.start_table();
    builder.push_slot_always(model::VERSION.slot(), tables.index(root, model::VERSION)? as u32);
    builder.push_slot_always(model::BUFFERS.slot(), buffers);
    builder.push_slot_always(model::METADATA.slot(), entries);
    for field in (1..model::FIELD_COUNT).map(Field) {
        if ![model::BUFFERS, model::METADATA].contains(&field)
            && let Some(target) = tables.target(root, field)?
        {
            builder.push_slot_always(field.slot(), old(target));
        }
    }
    let new_root = builder.end_table(table);
    builder.finish(new_root, Some(IDENTIFIER));

    // Padding after the root's offset and the identifier changes no offset but the root's.
    let (mut bytes, head) = builder.collapse();
    let moved_by = bytes.len() - head - old_start as usize;
    let moved_to = moved_by.next_multiple_of(FILE_ALIGN);
    let root_offset = (moved_to + old_start as usize) as u32 - new_root.value();
    let header = root_offset.to_le_bytes().into_iter().chain(IDENTIFIER.bytes());
    bytes.splice(..head + 8, header.chain(std::iter::repeat_n(0, moved_to - moved_by)));
    Ok(bytes)
}

/// The version, the number of subgraphs, the number of tensors in all, and an offset for each.
fn plan_words(
    tables: &mut Tables<'_>,
    root: Table,
    planned: impl Iterator<Item = (usize, usize)>,
) -> Result<Vec<i32>> {
    let subgraphs = tables.tables(root, model::SUBGRAPHS)?;
    let mut offsets = Vec::new();
    for &table in &subgraphs {
        offsets.extend(tables.tables(table, subgraph::TENSORS)?.iter().map(|_| UNPLANNED));
    }
    for (tensor, offset) in planned {
        ensure!(
            offset.is_multiple_of(TENSOR_ALIGN),
            "offset {offset} is not a multiple of {TENSOR_ALIGN}"
        );
        offsets[tensor] =
            offset.try_into().ok().with_context(|| format!("offset {offset} is over 2 GiB"))?;
    }
    // The runtime looks up every subgraph's tensors among the first one's offsets. So an index that
    // another subgraph computes into has no offset, or it could overwrite the model's input.
    for &table in subgraphs.iter().skip(1) {
        let tensors = tables.tables(table, subgraph::TENSORS)?;
        for table in tables.tables(table, subgraph::OPERATORS)? {
            for index in tables.integers(table, operator::OUTPUTS)? {
                if let Some(&output) = tensors.get(index as usize)
                    && tables.scalar(output, tensor::TYPE)? != [RESOURCE]
                {
                    offsets[index as usize] = UNPLANNED;
                }
            }
        }
    }
    Ok([&[PLAN_VERSION, subgraphs.len() as i32, offsets.len() as i32], &offsets[..]].concat())
}

/// Refuses a model that would lose its meaning behind a new root.
fn check_movable(tables: &mut Tables<'_>, root: Table) -> Result<()> {
    for field in model::FIELD_COUNT..model::FIELD_COUNT + FUTURE_FIELDS {
        ensure!(!tables.has(root, Field(field))?, "field {field} of the model is too new to copy");
    }
    let mut absolute = Vec::from_iter(
        tables.tables(root, model::BUFFERS)?.into_iter().map(|it| (it, buffer::OFFSET)),
    );
    for table in tables.tables(root, model::SUBGRAPHS)? {
        let operators = tables.tables(table, subgraph::OPERATORS)?.into_iter();
        absolute.extend(operators.map(|it| (it, operator::LARGE_CUSTOM_OPTIONS_OFFSET)));
    }
    for (table, field) in absolute {
        ensure!(
            u64::from_le_bytes(tables.scalar(table, field)?) <= 1,
            "the model has data after its FlatBuffer, which TensorFlow Lite Micro cannot read: \
             convert it without buffer offsets"
        );
    }
    Ok(())
}
