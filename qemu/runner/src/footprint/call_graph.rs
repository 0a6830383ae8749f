//! The calls and frames of a linked Hexagon image, and from them a bound on each function's stack.
//!
//! An indirect call may go to any function whose address the root can reach, through its code or its
//! constants. Each of those may be active once, so all their frames are taken to pile up. The exception
//! is a closure that itself makes an indirect call: it is charged only below the function that makes it.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

type Address = u32;

/// The code that moves bytes. No other code gives it a function, and among themselves they pass only
/// kernels that make no indirect call.
const MOVERS: [&str; 5] = [
    "vtcm::arch::hvx::copy::",
    "vtcm::arch::hvx::transpose::",
    "vtcm::arch::scalar::",
    "vtcm::buffer::dispatch::",
    "vtcm::tensor::stream::",
];

#[derive(Default)]
struct Function {
    name: String,
    code: Range<Address>,
    /// The most that it takes by `allocframe`, by lowering the stack pointer, and by aligning that.
    frame: [u32; 3],
    /// The targets of its calls and jumps.
    branches: BTreeSet<Address>,
    /// The constants that may be addresses.
    mentions: BTreeSet<Address>,
    has_indirect_call: bool,
    /// Each is a tail call, or a `match` by way of a table.
    indirect_jumps: usize,
}

/// The stack below a function's entry, in bytes.
#[derive(Clone, Copy, Default)]
struct Depth {
    deepest: u32,
    /// The most that is held at an indirect call, such as that of a kernel, if it makes one.
    held: Option<u32>,
    is_formatter: bool,
}

impl Depth {
    /// The depth if its indirect calls, and theirs, go to `targets`.
    fn calling(self, targets: Vec<Self>) -> Self {
        let Some(held) = self.held else { return self };
        let held_by = |is_formatter| {
            targets
                .iter()
                .filter(move |it| it.is_formatter == is_formatter)
                .filter_map(|it| it.held)
        };
        let mut formatters = Vec::from_iter(held_by(true));
        formatters.sort_unstable();
        // The arguments of a format are written in turn, each perhaps by way of a reference's formatter.
        let held =
            held + held_by(false).sum::<u32>() + formatters.iter().rev().take(2).sum::<u32>();
        let last = targets.iter().map(|it| it.deepest - it.held.unwrap_or(0)).max().unwrap_or(0);
        Self { deepest: self.deepest.max(held + last), held: Some(held), ..self }
    }
}

pub struct CallGraph {
    functions: BTreeMap<Address, Function>,
    /// The addresses in each object of constants. An object reaches to the next that is mentioned.
    objects: BTreeMap<Address, Vec<Address>>,
    depths: BTreeMap<Address, Depth>,
}

impl CallGraph {
    /// Takes the output of `llvm-objdump -d`, and the image's words that are not code.
    pub fn new(disassembly: &str, words: &BTreeMap<Address, u32>) -> Result<Self, String> {
        let mut functions = parse(disassembly)?;
        let mentions = functions.values().flat_map(|function| &function.mentions);
        let starts: BTreeSet<_> =
            mentions.chain(words.values()).copied().filter(|at| words.contains_key(at)).collect();
        let ends = starts.iter().skip(1).chain([&Address::MAX]);
        let object = |(&start, &end)| (start, words.range(start..end).map(|it| *it.1).collect());
        let objects = starts.iter().zip(ends).map(object).collect();
        for Function { code, mentions, has_indirect_call, indirect_jumps, .. } in
            functions.values_mut()
        {
            let is_inside = |target| target != code.start && code.contains(&target);
            let is_table = |at: &&Address| {
                words.get(at).is_some_and(|&it| is_inside(it) || is_inside(at.wrapping_add(it)))
            };
            // The compiler may copy the jump of one table, so only a function with none is sure to call.
            *has_indirect_call |= *indirect_jumps != 0 && !mentions.iter().any(|at| is_table(&at));
        }
        let mut graph = Self { functions, objects, depths: BTreeMap::new() };
        for start in Vec::from_iter(graph.functions.keys().copied()) {
            graph.measure(start, &mut Vec::new())?;
        }
        Ok(graph)
    }

    /// The functions that `start` calls or jumps to.
    fn callees(&self, start: Address) -> BTreeSet<Address> {
        let owner = |&target| Some(*self.functions.range(..=target).next_back()?.0);
        self.functions[&start].branches.iter().filter_map(owner).filter(|&it| it != start).collect()
    }

    fn is_mover(&self, start: Address) -> bool {
        MOVERS.iter().any(|it| self.functions[&start].name.trim_start_matches('<').starts_with(it))
    }

    /// The `depth` of `start` for a caller whose pointers cannot reach a mover.
    fn seen_from_outside(&self, start: Address, depth: Depth) -> Depth {
        match self.is_mover(start) {
            true => Depth { held: None, ..self.with_pointers(start, depth, &[]) },
            false => depth,
        }
    }

    fn measure(&mut self, start: Address, path: &mut Vec<Address>) -> Result<Depth, String> {
        if let Some(&depth) = self.depths.get(&start) {
            return Ok(depth);
        }
        let function = &self.functions[&start];
        if path.contains(&start) {
            // The compiler's floating-point helpers share their tails by jumping into one another.
            let is_helper = function.name.starts_with("__");
            return if is_helper {
                Ok(Depth::default())
            } else {
                Err(format!("{} recurses", function.name))
            };
        }
        let frame: u32 = function.frame.iter().sum();
        let (held, is_formatter) =
            (function.has_indirect_call.then_some(0), function.name.contains(">::fmt"));
        let mut below = Depth { deepest: 0, held, is_formatter };
        path.push(start);
        for callee in self.callees(start) {
            let depth = self.measure(callee, path)?;
            let Depth { deepest, held, .. } =
                if self.is_mover(start) { depth } else { self.seen_from_outside(callee, depth) };
            below =
                Depth { deepest: below.deepest.max(deepest), held: below.held.max(held), ..below };
        }
        let mut depth = Depth {
            deepest: frame + below.deepest,
            held: below.held.map(|it| frame + it),
            ..below
        };
        let targets = self.mentioned_by(start).into_iter().filter(|it| !path.contains(it));
        let targets = Vec::from_iter(targets)
            .into_iter()
            .map(|it| self.measure(it, path).map(|depth| self.seen_from_outside(it, depth)));
        let targets = targets.collect::<Result<_, _>>()?;
        if self.is_mover(start) {
            let own = Depth { deepest: frame, held: held.map(|_| frame), is_formatter };
            depth.deepest = depth.deepest.max(own.calling(targets).deepest);
        } else {
            depth = depth.calling(targets);
        }
        path.pop();
        self.depths.insert(start, depth);
        Ok(depth)
    }

    /// The functions whose addresses are in the code of `start`, or in its constants.
    fn mentioned_by(&self, start: Address) -> BTreeSet<Address> {
        let mut seen = BTreeSet::new();
        let mut waiting = Vec::from_iter(self.functions[&start].mentions.iter().copied());
        while let Some(at) = waiting.pop() {
            if seen.insert(at) {
                waiting.extend(self.objects.get(&at).into_iter().flatten());
            }
        }
        seen.into_iter().filter(|at| self.functions.contains_key(at)).collect()
    }

    /// The functions whose addresses `roots` can reach, and that may be called anywhere below them.
    fn pointed_at(&self, roots: &[Address], are_stored: bool) -> BTreeSet<Address> {
        let (mut seen, mut targets, mut waiting) =
            (BTreeSet::new(), BTreeSet::new(), roots.to_vec());
        let calls_indirectly =
            |at: &Address| self.depths.get(at).is_some_and(|it| it.held.is_some());
        while let Some(at) = waiting.pop() {
            if seen.insert(at) {
                let (mentioned, passes_up) =
                    (self.mentioned_by(at), are_stored || !calls_indirectly(&at));
                targets.extend(mentioned.iter().filter(|it| passes_up || !calls_indirectly(it)));
                waiting.extend(mentioned.into_iter().chain(self.callees(at)));
            }
        }
        targets
    }

    /// The `depth` of `root`, if its indirect calls go to any function that it can point at, or to `others`.
    fn with_pointers(&self, root: Address, depth: Depth, others: &[Depth]) -> Depth {
        let own = self.pointed_at(&[root], false).into_iter().filter(|&it| it != root);
        depth.calling(own.filter_map(|it| self.depths.get(&it)).chain(others).copied().collect())
    }

    /// The name and the bound of every function. Each may also call the hooks whose addresses an
    /// `is_constructor` function has stored. Those call only the user's code.
    pub fn bounds(&self, is_constructor: impl Fn(&str) -> bool) -> Vec<(&str, u32)> {
        let constructors = self.functions.iter().filter(|(_, it)| is_constructor(&it.name));
        let hooks = self.pointed_at(&Vec::from_iter(constructors.map(|(&start, _)| start)), true);
        let hooks = Vec::from_iter(hooks.iter().map(|it| Depth { held: None, ..self.depths[it] }));
        let bound = |root: Address| self.with_pointers(root, self.depths[&root], &hooks).deepest;
        self.functions.iter().map(|(&start, function)| (&*function.name, bound(start))).collect()
    }

    /// The deepest chain of direct calls from the function `name`, with each one's frame.
    pub fn deepest_chain(&self, name: &str) -> Vec<(&str, u32)> {
        let root = self.functions.iter().find(|(_, it)| it.name == name).map(|(&start, _)| start);
        let deepest =
            |&at: &Address| self.callees(at).into_iter().max_by_key(|it| self.depths[it].deepest);
        let chain =
            std::iter::successors(root, deepest).take(MOST_LISTED).map(|at| &self.functions[&at]);
        chain.map(|function| (&*function.name, function.frame.iter().sum())).collect()
    }
}

const MOST_LISTED: usize = 20;

fn parse(disassembly: &str) -> Result<BTreeMap<Address, Function>, String> {
    let (mut functions, mut packet, mut is_after_unknown) = (Vec::<Function>::new(), 0, false);
    let hex = |text: &str| Address::from_str_radix(text.trim(), 16).ok();
    for line in disassembly.lines() {
        if let Some((start, name)) = line.strip_suffix(">:").and_then(|it| it.split_once(" <")) {
            let start = hex(start).ok_or_else(|| format!("cannot read {line:?}"))?;
            functions.push(Function {
                name: name.to_owned(),
                code: start..start,
                ..Function::default()
            });
            is_after_unknown = false;
            continue;
        }
        let instruction = line.split_once(':').and_then(|(at, text)| Some((hex(at)?, text)));
        let (Some((at, text)), Some(function)) = (instruction, functions.last_mut()) else {
            continue;
        };
        // Padding follows a function, and the compiler's helpers have instructions of later cores.
        let is_unknown = text.contains("<unknown>");
        if is_after_unknown && !is_unknown && function.name.contains("vtcm") {
            return Err(format!("the disassembler cannot read all of {}", function.name));
        }
        is_after_unknown = is_unknown;
        packet = if text.contains('{') { at } else { packet };
        function.code.end = at + 4;
        text.split(';').try_for_each(|instruction| function.note(instruction, packet))?;
    }
    Ok(functions.into_iter().map(|function| (function.code.start, function)).collect())
}

impl Function {
    /// Takes account of one instruction of the packet at `packet`.
    fn note(&mut self, text: &str, packet: Address) -> Result<(), String> {
        let after = |prefix: &str| number(text.split_once(prefix)?.1.trim_start_matches('#'));
        let mut take =
            |kind: usize, bytes: i64| self.frame[kind] = self.frame[kind].max(bytes.max(0) as u32);
        if let Some(bytes) = after("allocframe(#").or_else(|| after("allocframe(r29,#")) {
            // It also pushes the frame pointer and the return address.
            take(0, bytes + 8);
        } else if let Some(change) = after("r29 = add(r29,#") {
            take(1, -i64::from(change as i32));
        } else if let Some(mask) = after("r29 = and(r29,#") {
            take(2, -i64::from(mask as i32) - 8);
        } else if text.contains("r29 = ") {
            return Err(format!("{} has a frame of unknown size: {text}", self.name));
        }
        if text.contains("callr") {
            self.has_indirect_call = true;
        } else if text.contains("jumpr") {
            self.indirect_jumps += usize::from(!text.contains(" r31"));
        } else if text.contains("call") || text.contains("jump") {
            self.branches.extend(
                text.rfind(" 0x").and_then(|at| number(&text[at + 1..])).map(|it| it as Address),
            );
        }
        let base = if text.contains("(pc,") { packet } else { 0 };
        self.mentions.extend(after("##").map(|it| base.wrapping_add(it as Address)));
        Ok(())
    }
}

/// The decimal or hexadecimal number that `text` starts with.
fn number(text: &str) -> Option<i64> {
    let end = text.find(|it: char| !it.is_ascii_alphanumeric() && it != '-').unwrap_or(text.len());
    match text[..end].strip_prefix("0x") {
        Some(digits) => i64::from_str_radix(digits, 16).ok(),
        None => text[..end].parse().ok(),
    }
}

#[cfg(test)]
mod tests {
    use super::CallGraph;

    const IMAGE: &str = "
00001000 <root>:
    1000: { allocframe(#96) }
    1004: { call 0x1020 }
    1008: { r0 = add(pc,##4088) }
    100c: { callr r1 }
00001020 <aligned>:
    1020: { r2 = #0; allocframe(#8) }
    1024: { r29 = and(r29,#-128) }
00001040 <in_a_table>:
    1040: { r29 = add(r29,#-400) }
    1044: { jumpr r31 }
00001060 <unreached>:
    1060: { r29 = add(r29,##-9000) }
";

    #[test]
    fn a_bound_covers_direct_calls_and_pointers_that_can_be_reached() {
        let graph = CallGraph::new(IMAGE, &[(0x2000, 7), (0x2004, 0x1040)].into()).unwrap();
        let bounds = graph.bounds(|_| false).into_iter().map(|(_, bound)| bound);
        assert!(bounds.eq([504, 136, 400, 9000]));
        assert_eq!(graph.deepest_chain("root"), [("root", 104), ("aligned", 136)]);
    }

    #[test]
    fn what_has_no_bound_is_refused() {
        for (last, error) in [("call 0x1000", "recurses"), ("r29 = sub(r29,r0)", "unknown size")] {
            let image = IMAGE.replace("r29 = and(r29,#-128)", last);
            assert!(CallGraph::new(&image, &[].into()).is_err_and(|it| it.contains(error)));
        }
    }
}
