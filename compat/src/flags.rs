//! The facts of the commands' subcommands and flags, read from their help.

use std::collections::BTreeSet;

use anyhow::{Context, Result};

use crate::facts::Facts;
use crate::project::{CARGO_QEMU, Project, VTCM, stdout};

pub fn facts(project: &Project) -> Result<Facts> {
    let mut facts = Facts::default();
    for program in [VTCM, CARGO_QEMU] {
        let mut pending = vec![Vec::new()];
        while let Some(words) = pending.pop() {
            let help = stdout(project.command(program).args(&words).arg("-h"))?;
            let command = [&[program.name.to_owned()], &words[..]].concat().join(" ");
            for subcommand in add_help(&mut facts, &command, &help)? {
                pending.push([&words[..], &[subcommand]].concat());
            }
        }
    }
    Ok(facts)
}

/// Returns the subcommands.
fn add_help(facts: &mut Facts, command: &str, help: &str) -> Result<Vec<String>> {
    let usage = help.lines().find_map(|line| line.strip_prefix("Usage: "));
    facts.add_requirements(command, &required(usage.context("the help has no usage line")?));

    let (mut subcommands, mut position) = (Vec::new(), 0);
    for (heading, entry) in entries(help) {
        let (syntax, description) = entry.split_once("  ").unwrap_or((&entry, ""));
        let subject = match heading {
            "Commands:" if syntax == "help" => continue,
            "Commands:" => {
                subcommands.push(syntax.to_owned());
                continue;
            }
            _ if syntax.starts_with('-') => add_flag(facts, command, syntax),
            _ if syntax.starts_with(['<', '[']) => {
                position += 1;
                format!("{command} argument {position}")
            }
            _ => continue,
        };
        for value in note(description, "possible values").iter().flat_map(|list| list.split(", ")) {
            facts.add(format!("{subject} accepts {value}"));
        }
        // A default of several words is prose, which may be reworded.
        if let Some(value) = note(description, "default").filter(|value| !value.contains(' ')) {
            facts.add(format!("{subject} defaults to {value}"));
        }
        facts.add(subject);
    }
    Ok(subcommands)
}

/// Adds what `-o, --output <FILE>` says, and returns the flag's name with its command.
fn add_flag(facts: &mut Facts, command: &str, syntax: &str) -> String {
    let words = syntax.split([',', ' ']).map(|word| word.trim_end_matches("..."));
    let names: Vec<_> = words.filter(|word| word.starts_with('-')).collect();
    let value = if syntax.contains(" <") { " VALUE" } else { "" };
    let subject = format!("{command} {}{value}", names.last().unwrap_or(&syntax));
    if let [short, _] = names[..] {
        facts.add(format!("{subject} is also {short}"));
    }
    subject
}

/// The flags and arguments that a usage line has outside square brackets.
fn required(usage: &str) -> BTreeSet<String> {
    let (mut required, mut position) = (BTreeSet::new(), 0);
    let mut words = usage.split(' ').peekable();
    while let Some(word) = words.next() {
        if word.starts_with('-') {
            required.insert(word.to_owned());
            words.next_if(|value| value.starts_with('<'));
        } else if word.starts_with('<') {
            position += 1;
            required.insert(format!("argument {position}"));
        }
    }
    required
}

/// Each indented entry with the heading above it. An entry's lines are joined.
fn entries(help: &str) -> Vec<(&str, String)> {
    const CONTINUATION: &str = "        ";
    let (mut entries, mut heading) = (Vec::<(&str, String)>::new(), "");
    for line in help.lines().filter(|line| !line.is_empty()) {
        match entries.last_mut() {
            Some((_, entry)) if line.starts_with(CONTINUATION) => entry.push_str(line),
            _ if line.starts_with(' ') => entries.push((heading, line.trim().to_owned())),
            _ => heading = line,
        }
    }
    entries
}

/// The text of `[label: text]`.
fn note<'a>(description: &'a str, label: &str) -> Option<&'a str> {
    Some(description.split_once(&format!("[{label}: "))?.1.split_once(']')?.0)
}

#[cfg(test)]
mod tests {
    use crate::facts::{Edits, Facts};

    const HELP: &str = "\
Usage: tool [OPTIONS] --capacity <SIZE> <TRACE>

Commands:
  plan  Find offsets

Arguments:
  <TRACE>  A file

Options:
      --capacity <SIZE>  The memory
  -o, --output <FILE>    Where to write
      --target <TARGET>
          Where to run [default: host] [possible values: host, hexagon]
      --json             Print JSON
";

    #[test]
    fn judges_edits_to_a_command() {
        let edits = Edits::of(HELP, |help| {
            let mut facts = Facts::default();
            for subcommand in super::add_help(&mut facts, "tool", help).unwrap() {
                facts.add(format!("tool {subcommand}"));
            }
            facts
        });
        edits.allows("Print JSON", "Print an object\n      --new <N>  A new flag");
        edits.allows("    --json", "-j, --json");
        edits.allows("<SIZE>", "<BYTES>");
        edits.allows("hexagon]", "hexagon, cortex-m]");
        edits.allows("--capacity <SIZE> <TRACE>", "<TRACE>");
        edits.refuses("plan", "solve", "tool plan");
        edits.refuses("--json", "--format", "--json");
        edits.refuses("--json", "--json <STYLE>", "--json");
        edits.refuses("-o,", "   ", "is also -o");
        edits.refuses(", hexagon", "", "accepts hexagon");
        edits.refuses("default: host", "default: hexagon", "defaults to host");
        edits.refuses("[OPTIONS]", "[OPTIONS] --new <N>", "requires only");
    }
}
