//! Turns a graph into a [`Net`]: each operator's loops, and how its operands follow them.

use std::collections::HashMap;

use anyhow::{Context, Result, bail, ensure};
use vtcm_graph::{Dependence, Graph, Kind, Operator, Options, Origin, Reduction};

use crate::describe::{is_global_pool, kind_of};
use crate::net::{CHANNELS, COLUMNS, Net, Node, Operand, ROWS, Reach, Role, Value};
use crate::view::View;
use crate::{MAX_OPERANDS, MAX_RANK, Settings};

const MOST_BYTES: u64 = i32::MAX as u64;

struct Lowering<'a> {
    graph: &'a Graph,
    options: &'a Options,
    net: Net,
    /// The value of each tensor that is not a constant.
    values: HashMap<usize, usize>,
    /// The value of each size of scratch.
    scratches: HashMap<u32, usize>,
}

/// An operand with its view.
type Viewed = Option<(Operand, View)>;

pub fn lower(graph: &Graph, options: &Options, settings: &Settings) -> Result<Net> {
    if let Some(state) = graph.state().next() {
        let name = &graph.tensors[state].name;
        bail!("{name:?} is state, which a compiled model cannot keep: use `vtcm plan --spill`");
    }
    let net = Net { band_rows: settings.band_rows.max(1), ..Net::default() };
    let mut lowering =
        Lowering { graph, options, net, values: HashMap::new(), scratches: HashMap::new() };
    for (tensors, role) in [(&graph.inputs, Role::Input), (&graph.outputs, Role::Output)] {
        for &tensor in tensors {
            let value = lowering.add_value(tensor, role, &lowering.view(tensor)?)?;
            lowering.values.insert(tensor, value);
        }
    }
    for (index, operator) in graph.operators.iter().enumerate() {
        let scratch = settings.scratch_for(kind_of(graph, operator));
        let node = lowering.node(index, operator, scratch);
        let node = node.with_context(|| {
            format!("operator {index}, {} {:?}", operator.type_name, operator.name)
        })?;
        lowering.net.nodes.push(node);
    }
    let mut outputs =
        graph.outputs.iter().map(|&it| (&graph.tensors[it].name, lowering.values[&it]));
    if let Some((name, _)) = outputs.find(|&(_, value)| lowering.net.values[value].writer.is_none())
    {
        bail!("no operator writes the output {name:?}");
    }
    Ok(lowering.net)
}

impl Lowering<'_> {
    fn element_bits(&self, tensor: usize) -> Result<u32> {
        let tensor = &self.graph.tensors[tensor];
        let (name, bytes, rank) = (&tensor.name, tensor.bytes(self.options)?, tensor.shape.len());
        ensure!(
            (1..=MOST_BYTES).contains(&bytes),
            "{name:?} has {bytes} B, and may have 1 to {MOST_BYTES}"
        );
        ensure!(rank <= MAX_RANK, "{name:?} has {rank} dimensions, and the limit is {MAX_RANK}");
        let resized =
            self.options.float_bytes.filter(|_| tensor.element.is_float()).map(|bytes| bytes * 8);
        Ok(resized.or(tensor.element.bits()).unwrap_or(8).into())
    }

    fn view(&self, tensor: usize) -> Result<View> {
        Ok(View::new(&self.graph.tensors[tensor].shape, self.element_bits(tensor)?))
    }

    fn add_value(&mut self, tensor: usize, role: Role, view: &View) -> Result<usize> {
        let (extent, element_bits) = (view.extent(), self.element_bits(tensor)?);
        self.net.values.push(Value {
            tensor: Some(tensor),
            role,
            extent,
            element_bits,
            writer: None,
            readers: 0..0,
        });
        Ok(self.net.values.len() - 1)
    }

    /// One row of sums or scratch.
    fn add_working(&mut self, channels: u32, element_bits: u32) -> usize {
        let (role, extent) = (Role::Working, [1, 1, channels]);
        self.net.values.push(Value {
            tensor: None,
            role,
            extent,
            element_bits,
            writer: None,
            readers: 0..0,
        });
        self.net.values.len() - 1
    }

    fn whole(&self, value: usize) -> Operand {
        Operand { value, reaches: self.net.values[value].extent.map(Reach::whole) }
    }

    fn input(&mut self, node: usize, tensor: usize, sliced_axis: Option<usize>) -> Result<Viewed> {
        let info = &self.graph.tensors[tensor];
        if info.elements() == 0 {
            return Ok(None);
        }
        let mut view = self.view(tensor)?;
        let value = if info.origin == Origin::Constant {
            if let Some(axis) = sliced_axis {
                view = View::of_weights(&info.shape, self.element_bits(tensor)?, axis);
            }
            self.add_value(tensor, Role::Constant, &view)?
        } else {
            let is_there = |&&it: &&usize| {
                self.net.values[it].writer.is_some() || info.origin == Origin::Input
            };
            let value = self.values.get(&tensor).filter(is_there);
            *value.with_context(|| format!("it reads {:?} before anything writes it", info.name))?
        };
        let readers = &mut self.net.values[value].readers;
        *readers = if readers.end == 0 { node } else { readers.start }..node + 1;
        Ok(Some((self.whole(value), view)))
    }

    fn output(&mut self, node: usize, tensor: usize) -> Result<Viewed> {
        let (view, info) = (self.view(tensor)?, &self.graph.tensors[tensor]);
        let value = match self.values.get(&tensor) {
            Some(&value) => value,
            None => self.add_value(tensor, Role::Inner, &view)?,
        };
        self.values.insert(tensor, value);
        let is_new = self.net.values[value].writer.replace(node).is_none()
            && info.origin == Origin::Computed;
        ensure!(is_new, "it writes {:?}, which has a value already", info.name);
        Ok(Some((self.whole(value), view)))
    }

    fn node(&mut self, index: usize, operator: &Operator, scratch: u32) -> Result<Node> {
        let graph = self.graph;
        let is_constant = |&tensor: &usize| graph.tensors[tensor].origin == Origin::Constant;
        // The values of other parameters are in the kind or the quantisation.
        let has_parameters = !operator.parameters.iter().flatten().all(is_constant)
            || matches!(
                operator.kind,
                Kind::Other | Kind::ElementWise(vtcm_graph::Function::Other)
            )
            || operator.type_name.ends_with("Integer");
        let parameters = if has_parameters { &operator.parameters[..] } else { &[] };
        let count = operator.inputs.len() + parameters.len() + operator.outputs.len();
        let most = MAX_OPERANDS - usize::from(scratch != 0);
        ensure!(count <= most, "it has {count} inputs and outputs, and the limit is {most}");

        let (mut inputs, mut outputs) = (Vec::new(), Vec::new());
        for (position, &tensor) in operator.inputs.iter().chain(parameters).enumerate() {
            let sliced_axis = self.sliced_axis(operator).filter(|_| position == 1);
            inputs.push(tensor.map(|it| self.input(index, it, sliced_axis)).transpose()?.flatten());
        }
        for &tensor in &operator.outputs {
            outputs.push(tensor.map(|it| self.output(index, it)).transpose()?.flatten());
        }
        let first = outputs.iter().flatten().next().context("it has no output")?.1.extent();
        let mut node = Node {
            loops: first,
            can_cut: [false; 3],
            inputs: Vec::new(),
            parameter_count: parameters.len(),
            outputs: Vec::new(),
            sums: None,
            scratch: None,
        };
        if let ([Some(input)], [Some(output)]) = (&mut inputs[..], &mut outputs[..])
            && has_sums(graph, operator, &input.1, &output.1)
        {
            (node.loops, node.can_cut) = (input.1.extent(), [true; 3]);
            input.0.reaches = [ROWS, COLUMNS, CHANNELS].map(Reach::same);
            output.0.reaches[CHANNELS] = Reach::same(CHANNELS);
            let bits = self.net.values[input.0.value].element_bits.max(32);
            node.sums =
                Some(Operand { value: self.add_working(first[CHANNELS], bits), ..output.0 });
        } else if let Some(Some((_, view))) = outputs.first().cloned() {
            for axis in [ROWS, COLUMNS, CHANNELS] {
                node.can_cut[axis] =
                    self.follow(operator, (&view, axis), &mut inputs, &mut outputs).is_some();
            }
        }
        let operands = |viewed: Vec<Viewed>| viewed.into_iter().map(|it| Some(it?.0)).collect();
        (node.inputs, node.outputs) = (operands(inputs), operands(outputs));
        if scratch != 0 {
            let value = self
                .scratches
                .get(&scratch)
                .copied()
                .unwrap_or_else(|| self.add_working(scratch, 8));
            self.scratches.insert(scratch, value);
            node.scratch = Some(self.whole(value));
        }
        self.follow_input_rows(&mut node);
        Ok(node)
    }

    /// The axis of a convolution's weights that has the output channels.
    fn sliced_axis(&self, operator: &Operator) -> Option<usize> {
        let Kind::Convolution { ref windows, filter, .. } = operator.kind else { return None };
        Some(match filter {
            vtcm_graph::Filter::OutputInputSpace | vtcm_graph::Filter::OutputSpaceInput => 0,
            vtcm_graph::Filter::InputOutputSpace => 1,
            vtcm_graph::Filter::SpaceOutput => windows.len() + 1,
        })
    }

    /// Makes the operands follow one `axis` of the first output's `view`. Gives `None` if a kernel cannot do a
    /// part of that loop.
    fn follow(
        &self,
        operator: &Operator,
        (view, axis): (&View, usize),
        inputs: &mut [Viewed],
        outputs: &mut [Viewed],
    ) -> Option<()> {
        let mut axes = view.long_axes(axis);
        if axes.is_empty() {
            // A single row may still have padding around it.
            axes.push(view.axes(axis).last()?);
        }
        let needs_all = |axis: &usize| match &operator.kind {
            Kind::Softmax { axes, .. } | Kind::LayerNorm { axes, .. } => axes.contains(axis),
            _ => false,
        };
        (view.is_addressed(axis) && !axes.iter().any(needs_all)).then_some(())?;
        let len = view.extent()[axis];
        let shape = &self.graph.tensors[operator.output(0)?].shape;
        let sizes = Vec::from_iter(axes.iter().map(|&it| shape[it]));
        let mut reaches = Vec::new();
        for (position, input) in inputs.iter().enumerate().take(operator.inputs.len()) {
            let Some((operand, input_view)) = input else { continue };
            let found = Vec::from_iter(
                axes.iter().map(|&it| self.graph.dependence(operator, position, it)),
            );
            if found.iter().any(Option::is_some) {
                let found = Vec::from_iter(found.into_iter().flatten());
                let (place, reach) = reach_of(&found, &sizes, input_view)?;
                let reach = Reach { follows: Some(axis), ..reach };
                let ends = [
                    reach.first,
                    i64::from(len) * reach.step + reach.last,
                    reach.step,
                    reach.divisor,
                ];
                ends.iter().all(|&it| i32::try_from(it).is_ok()).then_some(())?;
                if len > 1 || !reach.is_same() || input_view.extent()[place] > 1 {
                    operand.reaches[place].follows.is_none().then_some(())?;
                    reaches.push((position, place, reach));
                }
            }
        }
        let are_alike = outputs.iter().flatten().all(|(_, other)| other.extent()[axis] == len);
        (!reaches.is_empty() && are_alike).then_some(())?;
        for (position, place, reach) in reaches {
            inputs[position].iter_mut().for_each(|(operand, _)| operand.reaches[place] = reach);
        }
        outputs
            .iter_mut()
            .flatten()
            .for_each(|(operand, _)| operand.reaches[axis] = Reach::same(axis));
        Some(())
    }

    /// Puts first the loop that the input's rows follow, if the output has no rows of its own or goes only to
    /// DDR. The input can then come through a ring.
    fn follow_input_rows(&self, node: &mut Node) {
        let (Some(input), Some(output)) = (node.inputs().next(), node.outputs().next()) else {
            return;
        };
        let (reach, from, to) =
            (input.reaches[ROWS], &self.net.values[input.value], &self.net.values[output.value]);
        let is_free = node.loops[ROWS] == 1 || to.role == Role::Output;
        let Some(first) =
            reach.follows.filter(|_| is_free && reach.is_same() && from.writer.is_some())
        else {
            return;
        };
        let second = input.reaches[COLUMNS].follows.unwrap_or(usize::from(first == ROWS));
        let order = [first, second, 3 - first - second];
        if first == ROWS || node.sums.is_some() {
            return;
        }
        (node.loops, node.can_cut) =
            (order.map(|it| node.loops[it]), order.map(|it| node.can_cut[it]));
        for reach in
            node.inputs.iter_mut().chain(&mut node.outputs).flatten().flat_map(|it| &mut it.reaches)
        {
            reach.follows = reach.follows.and_then(|axis| order.iter().position(|&it| it == axis));
        }
    }
}

/// The axis of `view` that the `dependences` of some axes of the output, of these `sizes`, are on, and their reach.
fn reach_of(dependences: &[Dependence], sizes: &[u64], view: &View) -> Option<(usize, Reach)> {
    let reach = |it: &Dependence| Reach {
        follows: Some(ROWS),
        step: it.step,
        first: it.first,
        last: it.last,
        divisor: it.divisor,
    };
    if let ([only], 1) = (dependences, sizes.len()) {
        let is_small =
            [only.step, only.first, only.last].iter().all(|&it| i32::try_from(it).is_ok());
        return Some((view.place_of(only.axis).filter(|_| is_small)?, reach(only)));
    }
    // Rows of several axes can only be followed one for one.
    let is_same = dependences.iter().map(|it| &it.length).eq(sizes)
        && dependences.iter().all(|it| reach(it).is_same());
    (is_same && dependences.iter().map(|it| it.axis).eq(view.long_axes(ROWS)))
        .then_some((ROWS, Reach::same(ROWS)))
}

/// Whether the operator reduces just the rows and the columns, so that it can take them a band at a time.
fn has_sums(graph: &Graph, operator: &Operator, input: &View, output: &View) -> bool {
    let reduces = match &operator.kind {
        Kind::Reduce { reduction, .. } if *reduction == Reduction::Other => false,
        Kind::Reduce { axes, .. } => {
            !axes.is_empty() && axes.iter().all(|axis| !input.axes(CHANNELS).contains(axis))
        }
        _ => is_global_pool(graph, operator),
    };
    reduces && input.is_addressed(CHANNELS) && output.extent() == [1, 1, input.extent()[CHANNELS]]
}
