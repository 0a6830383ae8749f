//! The tensors of a TFLite subgraph. The file stores every shape.

use std::ops::Range;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use prost::bytes::Bytes;

use super::read::FIX_SHAPES;
use super::schema::{self, buffer, model, quantization, subgraph, tensor};
use super::tables::{Table, Tables};
use crate::graph::{self, Data, Element, Numbers, Origin, Quantisation, Tensor};

/// The file, and where each of its buffers is. No data is read.
pub struct Buffers<'a> {
    file: &'a Bytes,
    ranges: Vec<Range<usize>>,
}

impl<'a> Buffers<'a> {
    pub fn read(file: &'a Bytes, tables: &mut Tables<'_>, root: Table) -> Result<Self> {
        let buffers = tables.tables(root, model::BUFFERS)?;
        let range = |table| {
            let offset = u64::from_le_bytes(tables.scalar(table, buffer::OFFSET)?);
            if offset <= 1 {
                return tables.vector(table, buffer::DATA, 1);
            }
            let end =
                offset.saturating_add(u64::from_le_bytes(tables.scalar(table, buffer::SIZE)?));
            ensure!(end <= file.len() as u64, "the file is cut short, before byte {end}");
            Ok(offset as usize..end as usize)
        };
        Ok(Self { file, ranges: buffers.into_iter().map(range).collect::<Result<_>>()? })
    }

    /// The tensors of `subgraph`, and for each the last axis that the model marks as open.
    pub fn tensors(
        &self,
        tables: &mut Tables<'_>,
        subgraph: Table,
    ) -> Result<(Vec<Tensor>, Vec<Option<usize>>)> {
        let listed = tables.tables(subgraph, subgraph::TENSORS)?.into_iter().enumerate();
        graph::check_count(listed.len(), "tensors, constants included")?;
        let read = |(index, table)| {
            let signature = tables.integers(table, tensor::SHAPE_SIGNATURE)?;
            let tensor = self.tensor(tables, table).with_context(|| format!("tensor {index}"))?;
            Ok((tensor, signature.iter().rposition(|&size| size < 0)))
        };
        listed.map(read).collect()
    }

    fn tensor(&self, tables: &mut Tables<'_>, table: Table) -> Result<Tensor> {
        let name = tables.string(table, tensor::NAME)?;
        graph::check_name(&name)?;
        let stored = tables.integers(table, tensor::SHAPE)?;
        let shape: Option<Vec<u64>> = stored.into_iter().map(|size| size.try_into().ok()).collect();
        let shape =
            shape.with_context(|| format!("the shape of {name:?} is open: {FIX_SHAPES}"))?;
        let count = graph::elements(&shape)?;
        let [code] = tables.scalar(table, tensor::TYPE)?;
        let element = schema::element(code);

        let range = self.ranges.get(tables.index(table, tensor::BUFFER)?).cloned().unwrap_or(0..0);
        let is_stored = !range.is_empty() || tables.index(table, tensor::EXTERNAL_BUFFER)? != 0;
        let is_variable = tables.scalar(table, tensor::IS_VARIABLE)? != [0];
        let origin = match (is_variable, is_stored) {
            (true, _) => Origin::State,
            (false, true) => Origin::Constant,
            (false, false) => Origin::Computed,
        };
        let data = match origin {
            Origin::State => Data::Zero,
            Origin::Constant if !tables.has(table, tensor::SPARSITY)? => {
                Data::stored(self.file.slice(range), element, count)
            }
            _ => Data::Absent,
        };
        let quantisation = match tables.table(table, tensor::QUANTIZATION)? {
            Some(table) => self.quantisation(tables, table, &shape)?.map(Arc::new),
            None => None,
        };
        Ok(Tensor { name, shape, element, quantisation, origin, data })
    }

    /// `None` unless the scales suit `shape`. Float tensors have a table with none.
    fn quantisation(
        &self,
        tables: &Tables<'_>,
        table: Table,
        shape: &[u64],
    ) -> Result<Option<Quantisation>> {
        let list = |field, element, bytes| -> Result<_> {
            let range = tables.vector(table, field, bytes)?;
            let count = (range.len() / bytes) as u64;
            Ok(Numbers { element, count, data: Data::Stored(self.file.slice(range)) })
        };
        let scales = list(quantization::SCALE, Element::Float(32), 4)?;
        let zero_points = list(quantization::ZERO_POINT, Element::Signed(64), 8)?;
        // Old converters gave a bias the axis of its weights.
        let listed = tables.index(table, quantization::QUANTIZED_DIMENSION)?;
        let axis = (scales.count != 1).then_some(if shape.len() == 1 { 0 } else { listed });
        let suits = scales.count > 0
            && axis.is_none_or(|axis| shape.get(axis) == Some(&scales.count))
            && [0, 1, scales.count].contains(&zero_points.count);
        let zero_points = Some(zero_points).filter(|points| points.count > 0);
        Ok(suits.then_some(Quantisation { scales, zero_points, axis, block: None }))
    }
}
