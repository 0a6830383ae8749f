//! An operator's options, as attributes under the names in TFLite's `schema.fbs`.

use anyhow::Result;

use super::schema::{Field, operator};
use super::tables::{Table, Tables};
use crate::graph::Attribute;
use Setting::{Byte, Float, Int, Retired};

/// A field's type, its name and its default.
#[derive(Clone, Copy)]
pub enum Setting {
    Byte(&'static str, i8),
    Int(&'static str, i32),
    Float(&'static str),
    Retired,
}

const ACTIVATION: Setting = Byte("fused_activation_function", 0);
const ASYMMETRIC: Setting = Byte("asymmetric_quantize_inputs", 0);

/// The leading fields of a member of the union `BuiltinOptions`. Those that only repeat a tensor's
/// type or shape are left out.
pub fn settings(member: u8) -> &'static [Setting] {
    match member {
        1 => &[
            Byte("padding", 0),
            Int("stride_w", 0),
            Int("stride_h", 0),
            ACTIVATION,
            Int("dilation_w_factor", 1),
            Int("dilation_h_factor", 1),
        ],
        2 => &[
            Byte("padding", 0),
            Int("stride_w", 0),
            Int("stride_h", 0),
            Int("depth_multiplier", 0),
            ACTIVATION,
            Int("dilation_w_factor", 1),
            Int("dilation_h_factor", 1),
        ],
        4 => &[Byte("type", 0)],
        5 => &[
            Byte("padding", 0),
            Int("stride_w", 0),
            Int("stride_h", 0),
            Int("filter_width", 0),
            Int("filter_height", 0),
            ACTIVATION,
        ],
        6 => &[Int("rank", 0), ACTIVATION, ASYMMETRIC],
        7 => &[ACTIVATION, ASYMMETRIC],
        8 => &[ACTIVATION, Byte("weights_format", 0), Byte("keep_num_dims", 0), ASYMMETRIC],
        9 => &[Float("beta")],
        10 => &[Int("axis", 0), ACTIVATION],
        11 => &[ACTIVATION, Byte("pot_scale_int16", 1)],
        12 => &[ACTIVATION],
        13 => &[Int("radius", 0), Float("bias"), Float("alpha"), Float("beta")],
        14 => &[
            ACTIVATION,
            Float("cell_clip"),
            Float("proj_clip"),
            Byte("kernel_type", 0),
            ASYMMETRIC,
        ],
        15 => &[Retired, Retired, Byte("align_corners", 0), Byte("half_pixel_centers", 0)],
        18 => &[Int("ngram_size", 0), Int("max_skip_size", 0), Byte("include_all_ngrams", 0)],
        19 => &[Int("block_size", 0)],
        20 => &[Byte("combiner", 0)],
        21 => &[ACTIVATION],
        23 => &[Int("axis", 0), Int("batch_dims", 0)],
        27 => &[Byte("keep_dims", 0)],
        28 => &[ACTIVATION, Byte("pot_scale_int16", 1)],
        29 => &[ACTIVATION],
        31 => &[Byte("time_major", 0), ACTIVATION, ASYMMETRIC],
        32 => &[
            Int("begin_mask", 0),
            Int("end_mask", 0),
            Int("ellipsis_mask", 0),
            Int("new_axis_mask", 0),
            Int("shrink_axis_mask", 0),
            Byte("offset", 0),
        ],
        35 => &[Int("num_splits", 0)],
        49 => &[Byte("padding", 0), Int("stride_w", 0), Int("stride_h", 0), ACTIVATION],
        50 => &[Byte("validate_indices", 0)],
        58 => &[Float("min"), Float("max"), Int("num_bits", 0), Byte("narrow_range", 0)],
        59 => &[Int("values_count", 0), Int("axis", 0)],
        61 => &[Int("axis", 0)],
        64 => &[Int("num", 0), Int("axis", 0)],
        69 => &[
            ACTIVATION,
            Float("cell_clip"),
            Float("proj_clip"),
            Byte("merge_outputs", 0),
            Byte("time_major", 1),
            ASYMMETRIC,
        ],
        70 => &[Byte("time_major", 0), ACTIVATION, Byte("merge_outputs", 0), ASYMMETRIC],
        71 => &[
            ACTIVATION,
            Float("cell_clip"),
            Float("proj_clip"),
            Byte("time_major", 0),
            ASYMMETRIC,
            Byte("diagonal_recurrent_tensors", 0),
        ],
        74 => &[Byte("align_corners", 0), Byte("half_pixel_centers", 0)],
        75 => &[Float("alpha")],
        77 => &[Byte("mode", 0)],
        79 => &[Int("num_splits", 0)],
        87 => &[Int("seq_dim", 0), Int("batch_dim", 0)],
        94 => &[Int("block_size", 0)],
        101 => &[Byte("adj_x", 0), Byte("adj_y", 0), ASYMMETRIC],
        102 => &[Byte("exclusive", 0), Byte("reverse", 0)],
        103 => &[Int("init_subgraph_index", 0)],
        106 => &[
            Byte("padding", 0),
            Int("stride_d", 0),
            Int("stride_w", 0),
            Int("stride_h", 0),
            ACTIVATION,
            Int("dilation_d_factor", 1),
            Int("dilation_w_factor", 1),
            Int("dilation_h_factor", 1),
        ],
        116 => &[Byte("approximate", 0)],
        _ => &[],
    }
}

/// The options of one operator.
pub struct Settings(Vec<(&'static str, f64)>);

impl Settings {
    pub fn read(tables: &Tables<'_>, operator: Table) -> Result<Self> {
        let [member] = tables.scalar(operator, operator::OPTIONS_TYPE)?;
        let Some(table) = tables.table(operator, operator::OPTIONS)? else {
            return Ok(Self(Vec::new()));
        };
        let mut values = Vec::new();
        for (&setting, field) in settings(member).iter().zip((0..).map(Field)) {
            let is_given = tables.has(table, field)?;
            values.push(match setting {
                Byte(name, default) if !is_given => (name, default.into()),
                Int(name, default) if !is_given => (name, default.into()),
                Byte(name, _) => (name, i8::from_le_bytes(tables.scalar(table, field)?).into()),
                Int(name, _) => (name, i32::from_le_bytes(tables.scalar(table, field)?).into()),
                Float(name) => (name, f32::from_le_bytes(tables.scalar(table, field)?).into()),
                Retired => continue,
            });
        }
        Ok(Self(values))
    }

    pub fn get(&self, name: &str) -> Option<f64> {
        self.0.iter().find(|setting| setting.0 == name).map(|setting| setting.1)
    }

    /// A whole number, which is 0 if the operator has no options.
    pub fn int(&self, name: &str) -> i64 {
        self.get(name).unwrap_or(0.0) as i64
    }

    pub fn flag(&self, name: &str) -> bool {
        self.int(name) != 0
    }

    pub fn attributes(&self) -> Vec<(String, Attribute)> {
        self.0.iter().map(|&(name, value)| (name.into(), Attribute::Numbers(vec![value]))).collect()
    }
}
