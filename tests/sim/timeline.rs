//! The trace that `VTCM_TIMELINE` asks for. Each program runs in a process of its own, to have that set.

use std::process::{Command, Output};
use std::sync::Barrier;
use std::{env, fs, thread};

use serde_json::{Value, json};
use vtcm::dma::{Descriptor, Dma, Stream};
use vtcm::lease::Contents;
use vtcm::sim::Device;
use vtcm::{Layout, Result};

fn run(program: &str, path: &str, timing: &str) -> Output {
    let mut test = Command::new(env::current_exe().unwrap());
    test.args(["--ignored", program]).env("VTCM_TIMELINE", path).env("VTCM_TIMING", timing);
    test.output().unwrap()
}

fn events(program: &str) -> Vec<Value> {
    let path = format!("{}/{program}.json", env!("CARGO_TARGET_TMPDIR"));
    assert!(run(program, &path, "dma=1, descriptor=1000, kernel=0.5, yield=9000").status.success());
    let trace: Value = serde_json::from_slice(&fs::read(path).unwrap()).unwrap();
    trace["traceEvents"].as_array().unwrap().clone()
}

/// The name, start and end in microseconds of each slice on the track of this name.
fn slices(events: &[Value], device: u32, track: &str) -> String {
    let of_device = || events.iter().filter(|it| it["pid"] == device);
    let track = &of_device().find(|it| it["args"]["name"] == track).unwrap()["tid"];
    let slices = of_device().filter(|it| it["ph"] == "X" && it["tid"] == *track).map(|it| {
        let [start, len] = ["ts", "dur"].map(|key| it[key].as_f64().unwrap());
        format!("{} {start}-{}", it["name"].as_str().unwrap(), start + len)
    });
    Vec::from_iter(slices).join(", ")
}

#[test]
#[ignore = "a_stream_hides_all_but_its_ends runs it"]
fn streams_and_yields() -> Result<()> {
    for seed in 0..2 {
        let (device, mut ring) = (Device::v66().with_seed(seed), [Descriptor::EMPTY; 8]);
        let (lease, mut dma) = (device.lease(), Dma::new(device.engine(), &mut ring)?);
        let tiles = || lease.pool().alloc(Layout::segmented(2, 1000)?);
        let (mut inputs, mut outputs, mut stored) = (tiles()?, tiles()?, [0; 3000]);
        Stream::new(&[1; 3000][..], &mut stored[..]).run(
            &mut dma,
            &mut inputs,
            &mut outputs,
            |tile| {
                tile.output.fill(2);
                Ok(())
            },
        )?;
        drop(inputs);
        lease.release(&mut outputs, Contents::Lost)?;
        lease.regain(&mut outputs)?;
    }
    Ok(())
}

#[test]
fn a_stream_hides_all_but_its_ends() {
    let events = events("streams_and_yields");
    for device in [1, 2] {
        let track = |name| slices(&events, device, name);
        assert_eq!(
            track("thread 0: kernels"),
            "wait 0-2, tile 0 2-6, tile 1 6-10, tile 2 10-14, wait 14-16, yielded 16-25"
        );
        assert_eq!(
            track("thread 0: DMA"),
            "load 0-2, load 2-4, load 6-8, store 8-10, store 10-12, store 14-16"
        );
        let named = |name: &'static str| {
            events.iter().filter(move |it| it["pid"] == device && it["name"] == name)
        };
        let usage = Value::from_iter(
            named("VTCM in use").map(|it| json!([it["ts"].as_f64(), it["args"]["bytes"]])),
        );
        assert_eq!(usage, json!([[0.0, 4000], [16.0, 2000], [25.0, 0]]));
        assert_eq!(named("counts").next().unwrap()["args"]["waited"], 2000);
        let title = named("process_name").next().unwrap()["args"]["name"].as_str().unwrap();
        assert!(title.starts_with("MODELLED TIME (dma=1 B/ns, descriptor=1000 ns"), "{title}");
    }
}

#[test]
#[ignore = "each_thread_has_a_clock runs it"]
fn works_on_two_threads() {
    let (device, barrier) = (Device::v66(), Barrier::new(2));
    device.note_kernel(500);
    thread::scope(|threads| {
        let worker = threads.spawn(|| {
            device.note_kernel(2000);
            barrier.wait();
            barrier.wait();
        });
        barrier.wait();
        device.note_kernel(500);
        barrier.wait();
        worker.join().unwrap();
    });
    device.note_kernel(500);
}

#[test]
fn each_thread_has_a_clock() {
    let events = events("works_on_two_threads");
    assert_eq!(slices(&events, 1, "thread 0: kernels"), "kernel 0-1, kernel 1-2, kernel 5-6");
    assert_eq!(slices(&events, 1, "thread 1: kernels"), "kernel 1-5");
}

#[test]
#[ignore = "a_run_that_never_ends_has_its_events runs it"]
fn exits_with_a_live_device() -> Result<()> {
    let device = Device::v66().with_seed(3);
    let pool = device.pool();
    let _tile = pool.alloc(Layout::flat(100)?)?;
    device.note_kernel(500);
    std::process::exit(0)
}

#[test]
fn a_run_that_never_ends_has_its_events() {
    let events = events("exits_with_a_live_device");
    assert_eq!(slices(&events, 1, "thread 0: kernels"), "kernel 0-1");
    assert!(events.iter().any(|it| it["name"] == "VTCM in use" && it["args"]["bytes"] == 100));
    assert!(events.iter().any(|it| it["name"] == "process_name" && it["pid"] == 1));
}

#[test]
fn a_bad_setting_is_named() {
    let path = format!("{}/refused.json", env!("CARGO_TARGET_TMPDIR"));
    for (path, timing, message) in [
        (&*path, "dma=0", r#"VTCM_TIMING: "dma=0" needs a number"#),
        (&*path, "speed=1", r#""speed" is not dma"#),
        (env!("CARGO_TARGET_TMPDIR"), "", "VTCM_TIMELINE: cannot write"),
    ] {
        let Output { status, stdout, .. } = run("works_on_two_threads", path, timing);
        assert!(
            !status.success() && String::from_utf8(stdout).unwrap().contains(message),
            "{message}"
        );
    }
}
