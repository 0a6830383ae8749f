//! The one trace file of a process, in the JSON format of Chrome and Perfetto.

use std::fs::File;
use std::io::{self, Seek, SeekFrom, Write};
use std::path::Path;
use std::string::String;
use std::sync::{Mutex, PoisonError};
use std::{env, format};

const VARIABLE: &str = "VTCM_TIMELINE";
const HEAD: &str = r#"{"displayTimeUnit":"ns","traceEvents":[
{"ph":"M","pid":0,"name":"process_name","args":{"name":"vtcm"}}"#;
const TAIL: &str = "\n]}\n";

/// The file, once a device has opened it, and how many have. It is whole between two devices' events.
static FILE: Mutex<Option<(File, usize)>> = Mutex::new(None);

/// If a timeline is wanted, gives the number of one more device in it.
pub(super) fn open() -> Option<usize> {
    let path = env::var_os(VARIABLE).filter(|path| !path.is_empty())?;
    let mut file = FILE.lock().unwrap_or_else(PoisonError::into_inner);
    let (_, devices) = file.get_or_insert_with(|| {
        let created = create(path.as_ref());
        (created.unwrap_or_else(|error| panic!("{VARIABLE}: cannot write {path:?}: {error}")), 0)
    });
    *devices += 1;
    Some(*devices)
}

fn create(path: &Path) -> io::Result<File> {
    let mut file = File::create(path)?;
    write!(file, "{HEAD}{TAIL}").map(|()| file)
}

/// Adds `events`, each of which starts with a comma.
pub(super) fn append(events: &str) {
    let mut file = FILE.lock().unwrap_or_else(PoisonError::into_inner);
    let (file, _) = file.as_mut().expect("the device has opened it");
    let written =
        file.seek(SeekFrom::End(-(TAIL.len() as i64))).and_then(|_| write!(file, "{events}{TAIL}"));
    // A device may be dropped during a panic, when another would abort.
    if let Err(error) = written {
        std::eprintln!("{VARIABLE}: the timeline is cut short: {error}");
    }
}

/// `text` as a JSON string.
pub(super) fn quoted(text: &str) -> String {
    let escape = |it: char| match it {
        '"' | '\\' | ..' ' => format!("\\u{:04x}", u32::from(it)),
        _ => it.into(),
    };
    format!("\"{}\"", text.chars().map(escape).collect::<String>())
}
