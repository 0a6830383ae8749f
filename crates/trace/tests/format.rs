//! The trace format, as people save it and as they get it wrong.

use vtcm_trace::{Dataflow, Kind, Row};
use vtcm_trace::{MAX_COLUMNS, MAX_GAPS, MAX_ROW_BYTES, MAX_TENSORS, Trace, parse_size};

fn parse(text: &str) -> Trace {
    Trace::parse("t.csv", text.as_bytes()).unwrap()
}

fn refusal(bytes: impl AsRef<[u8]>) -> String {
    Trace::parse("t.csv", bytes.as_ref()).unwrap_err().to_string()
}

fn written(trace: &Trace, offsets: &[u64]) -> String {
    let mut out = Vec::new();
    trace.write(offsets, &mut out).unwrap();
    String::from_utf8(out).unwrap()
}

#[test]
fn every_spelling_gives_the_same_rows() {
    let plain = "id,lower,upper,size\na,0,2,8000\nb,1,3,64\n";
    let utf16 = |order: fn(u16) -> [u8; 2]| -> Vec<u8> {
        format!("\u{feff}{plain}").encode_utf16().flat_map(order).collect()
    };
    let texts = [
        &format!("\u{feff}{plain}"),
        &plain.replace('\n', "\r\n"),
        &plain.replace('\n', "\r"),
        &plain.replace(',', ";"),
        &plain.replace(',', "\t"),
        &plain.replace('\n', ",,\n"),
        &format!("My model, size 2\n\n{plain}"),
        "SIZE , Upper,Id,lower\n8000, 2 , \"a\",0\n\n,,,\n\"64\",3,b,1",
        "Buffer ID,begin,end,size,hint\na,0,1,8000.0,-1\nb,1,2,0x40,-1\n",
        "id;lower;upper;size\na;0;2;8 000\nb;1,0;3,00;64 B\n",
        "id,lower,upper,size\na,0E+00,2.000000e+00,8.000000000000000000e+03\nb,1e0,30e-1,6.4E1\n",
        "id;lower;upper;size\na;0,00E+00;2,00E+00;8,000E+03\nb;1;3;6,40E+01\n",
    ];
    let files = texts.iter().map(|text| text.as_bytes().to_vec());
    for file in files.chain([utf16(u16::to_le_bytes), utf16(u16::to_be_bytes)]) {
        let trace = Trace::parse("t.csv", &file).unwrap();
        let rows: Vec<_> =
            trace.rows().iter().map(|r| (&*r.id, r.lower, r.upper, r.size)).collect();
        assert_eq!(rows, [("a", 0, 2, 8000), ("b", 1, 3, 64)], "{}", file.escape_ascii());
    }
}

#[test]
fn a_bad_row_is_refused_with_its_line_and_cause() {
    for (row, cause) in [
        ("b,0,1,-5", "size \"-5\" is negative"),
        ("b,0,1,\"1,024\"", "size \"1,024\" is ambiguous"),
        ("b,0,1,8.000", "size \"8.000\" is ambiguous"),
        ("b,0,1,1.05E+06", "size \"1.05E+06\" is in scientific notation"),
        ("b,0,1,8E+03", "size \"8E+03\" is in scientific notation"),
        ("b,0,1,3.07e+03", "size \"3.07e+03\" is in scientific notation"),
        ("b,0,1,3.0725e+03", "size \"3.0725e+03\" is not a whole number"),
        ("b,5.0e-01,1,1", "lower \"5.0e-01\" is not a whole number"),
        ("b,0,1,-1.0e+00", "size \"-1.0e+00\" is negative"),
        ("b,0,1,1.0000000000000000000e+19", "size \"1.0000000000000000000e+19\" is too large"),
        ("b,0.5,1,1", "lower \"0.5\" is not a whole number"),
        ("b,0,1,9223372036854775808", "size \"9223372036854775808\" is too large"),
        ("b,0,1,9223372036854775807", "the sum of the sizes overflows"),
        ("b,3,3,1", "upper 3 must be greater than lower 3"),
        ("a,0,1,1", "the id \"a\" is repeated: line 2 has it too"),
        (",0,1,1", "the row has no value for `id`"),
        ("b,0,1", "the row has no value for `size`"),
        ("b,0,1,1,,,7", "the row has 7 cells, but the header has 6"),
        ("b,0,1,1,0", "alignment must be at least 1"),
        ("b,0,9,1,,3-", "the gap \"3-\" is neither"),
    ] {
        let message =
            refusal(format!("id,lower,upper,size,alignment,gaps\r\na,0,1,1\r\n\r\n{row}"));
        assert!(message.starts_with(&format!("t.csv: line 4: {cause}")), "{message}");
    }
}

#[test]
fn a_bad_header_or_encoding_is_refused() {
    assert!(refusal("").contains("line 1: no header"));
    assert!(refusal("title\nid,lower,size\n").contains("line 2: the column `upper` is missing"));
    assert!(refusal("id,lower,upper,end,size\n").contains("`end` repeats the column `upper`"));
    assert!(refusal(b"id,lower,upper,size\ncaf\xe9,0,1,1\n").contains("line 2: this is not UTF-8"));
}

#[test]
fn a_row_of_totals_is_not_a_tensor() {
    let rows = "id,lower,upper,size\na,0,1,5\nb,1,2,6\n";
    assert!(refusal(format!("{rows}Total,1,3,11")).contains("line 4: \"Total\" sums the rows"));
    assert_eq!(parse(&format!("{rows}total,1,3,12")).rows().len(), 3);

    let rows = "id,lower,upper,size,uses,kind,tensor\na,0,1,5,0,,a\nb,1,2,6,1,,b\n";
    for cells in [",,", "1,0,0"] {
        assert!(refusal(format!("{rows}Total,1,3,11,{cells}")).contains("sums the rows"));
    }
}

#[test]
fn the_tensor_limit_is_exact() {
    let rows: String = (0..MAX_TENSORS).map(|id| format!("{id},0,1,1\n")).collect();
    let text = format!("id,lower,upper,size\n{rows}");
    assert_eq!(parse(&text).rows().len(), MAX_TENSORS);
    assert!(refusal(text + "last,0,1,1\n").contains("line 250002: the limit is 250000 tensors"));
}

#[test]
fn the_row_limit_is_exact_and_leaves_out_empty_lines() {
    let limit = MAX_ROW_BYTES as usize;
    let empty_lines = "\n".repeat(2 * limit);
    let file = |bytes: usize| {
        let id = "x".repeat(bytes - ",0,1,1\n".len());
        format!("id,lower,upper,size\n{empty_lines}{id},0,1,1\nlast,0,1,1\n")
    };
    assert_eq!(parse(&file(limit)).rows().len(), 2);
    let expected = format!("line {}: the limit is 1 MiB in a row", 2 * limit + 2);
    assert!(refusal(file(limit + 1)).contains(&expected));
}

#[test]
fn an_endless_row_is_refused_however_it_is_made() {
    for filler in [",", ";", "\t", "é", "\"\n\","] {
        let row = filler.repeat(2 << 20);
        let message = refusal(format!("id,lower,upper,size\n{row}"));
        assert!(message.starts_with("t.csv: line 2: the limit is 1 MiB in a row"), "{message}");
    }
    assert!(refusal(",".repeat(2 << 20)).starts_with("t.csv: line 1: the limit is 1 MiB"));
}

#[test]
fn the_column_and_gap_limits_are_exact() {
    let header = |columns: usize| format!("id,lower,upper,size{}\n", ",note".repeat(columns - 4));
    assert_eq!(parse(&header(MAX_COLUMNS)).unknown_columns().count(), MAX_COLUMNS - 4);
    assert!(refusal(header(MAX_COLUMNS + 1)).contains("1025 columns, and the limit is 1024"));

    let gaps: String = (0..100).map(|step| format!("{step}-{} ", step + 1)).collect();
    let rows: String = (0..MAX_GAPS / 100).map(|id| format!("{id},0,100,1,{gaps}\n")).collect();
    let message = refusal(format!("id,lower,upper,size,gaps\n{rows}last,0,2,1,0-1\n"));
    assert!(message.contains("line 10002: the limit is 1000000 gaps"), "{message}");
}

#[test]
fn a_message_quotes_only_the_start_of_a_long_cell() {
    let message = refusal(format!("id,lower,upper,size\na,0,1,{}", "x".repeat(100_000)));
    assert!(message.len() < 300 && message.ends_with("\"... is not a whole number"), "{message}");
}

#[test]
fn an_offset_of_minus_one_is_no_pin() {
    let file = |offset| format!("id,lower,upper,size,offset\na,0,1,1,{offset}\n");
    for offset in ["-1", "-1.0", "\u{2212}1", "-1.000000000000000000e+00"] {
        let trace = parse(&file(offset));
        assert_eq!(trace.rows()[0].offset, None);
        assert_eq!(written(&trace, &[128]), file("128"));
    }
    assert!(refusal(file("-2")).contains("offset \"-2\" is negative"));
}

#[test]
fn gaps_come_in_order_and_within_the_lifetime() {
    let gaps = |upper: &str, cell: &str| -> Vec<_> {
        let trace = parse(&format!("id,lower,{upper},size,gaps\na,2,9,64,{cell}\n"));
        trace.rows()[0].gaps.iter().map(|gap| (gap.steps.clone(), gap.window.clone())).collect()
    };
    assert_eq!(gaps("upper", "5-6@8:16 3-5"), [(3..5, 0..0), (5..6, 8..16)]);
    assert_eq!(gaps("end", "3-3 8-9"), [(3..4, 0..0), (8..10, 0..0)]);
    assert_eq!(gaps("upper", "0-3 8-20 30-40"), [(2..3, 0..0), (8..9, 0..0)]);
    assert_eq!(gaps("upper", "3-6@0:32 5-7@16:64"), [(3..7, 16..32)]);
    assert_eq!(gaps("upper", "3-3 4-5@0:64"), []);
    assert_eq!(gaps("upper", "3-4@0:99 4-5@32:99"), [(4..5, 32..64)], "cut to the size");
    assert!(gaps("upper", "3-4@70:99")[0].1.is_empty());
}

#[test]
fn writing_keeps_the_columns_and_fills_in_offsets() {
    let trace = parse("Buffer;start;END;size;note;\na;0;1;1K;x,y;\n");
    assert_eq!(written(&trace, &[7]), "buffer,start,end,size,note,offset\na,0,1,1024,\"x,y\",7\n");
    let trace = parse("id,offset,lower,upper,size,gaps\na,,0,9,4,2-3 4-5@0:2\nb,8,0,1,4,\n");
    let pins: Vec<_> = trace.rows().iter().map(|row| (row.offset, row.has_gaps)).collect();
    assert_eq!(pins, [(None, true), (Some(8), false)]);
    let expected = "id,offset,lower,upper,size,gaps\na,0,0,9,4,2-3 4-5@0:2\nb,8,0,1,4,\n";
    assert_eq!(written(&trace, &[0, 8]), expected);
}

#[test]
fn ids_are_never_formulas_and_read_back_unchanged() {
    let trace = parse("id,lower,upper,size\n=1+1,0,1,1\n@x,0,1,1\n''-x,0,1,1\n'y,0,1,1\n");
    let text = written(&trace, &[0, 1, 2, 3]);
    assert!(text.contains("\n'=1+1,") && text.contains("\n'@x,"), "{text}");
    let ids = |trace: &Trace| trace.rows().iter().map(|row| row.id.clone()).collect::<Vec<_>>();
    assert_eq!(ids(&parse(&text)), ids(&trace));
}

#[test]
fn sizes_take_binary_units() {
    for (text, bytes) in [("0", 0), ("4MiB", 4 << 20), ("256k", 256 << 10), ("0x1b", 27)] {
        assert_eq!(parse_size(text), Ok(bytes));
    }
    for text in ["", "MiB", "-1", "4MB", "1.5M", "9007199254740992K"] {
        assert!(parse_size(text).is_err(), "{text}");
    }
}

#[test]
fn state_is_alive_throughout_and_reads_back() {
    let lives =
        |trace: &Trace| Vec::from_iter(trace.rows().iter().map(|r| (r.lower, r.upper, r.kind)));
    let read = |text: &str| parse(text).read_dataflow(Dataflow::default()).unwrap();
    let expected = [(1, 3, None), (1, 9, Some(Kind::State)), (5, 9, None)];
    let text = "id,lower,upper,size,kind\na,1,3,8,\nh,3,4,8,State\nb,5,9,8,\n";
    assert_eq!(lives(&read(text)), expected);
    assert_eq!(lives(&read(&written(&read(text), &[]))), expected);

    let mut rows =
        [("a", 1..3), ("h", 3..4), ("b", 5..9)].map(|(id, life)| Row::new(id.into(), life, 8));
    rows[1].kind = Some(Kind::State);
    let derived = Trace::from_rows("model", rows.into()).unwrap();
    assert_eq!(lives(&derived), expected);
    assert_eq!(lives(&read(&written(&derived, &[]))), expected);

    let foreign = read(&text.replace("a,1,3,8,", "a,1,3,8,activation"));
    assert_eq!(lives(&foreign)[1], (3, 4, None), "this `kind` column means something else");
}

#[test]
fn a_trace_that_could_not_be_read_back_is_not_written() {
    let refusal = |rows| Trace::from_rows("m", rows).unwrap().to_csv(&[]).unwrap_err().to_string();
    let mut busy = Row::new("w".into(), 0..200_000, 4);
    busy.uses.extend(0..200_000);
    assert_eq!(refusal(vec![busy]), "m: line 2 of its trace is over the limit of 1 MiB");
    let named = |index| Row::new(format!("{index}{}", "x".repeat(16_000)), 0..1, 4);
    assert!(refusal((0..8400).map(named).collect()).ends_with("and the limit is 128 MiB"));
}
