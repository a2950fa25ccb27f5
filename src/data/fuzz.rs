//! Damaged files of every kind that is read by code of our own. Each must quickly give examples or an error.
//!
//! A mutant that has a new kind of outcome joins the files that are mutated. `.ci/fuzz` runs this for longer.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use crate::data::distinct::Distinct;
use crate::data::gather::Gatherer;
use crate::data::{Labels, answers};
use crate::stats::random::{Rng, Stream};
use crate::study::{Layout, TaskKind};

const QUESTION: &str = r#""question":"Who?","answers":[{"text":"Zoé","answer_start":2}]"#;

#[rustfmt::skip]
const PIECES: [&[u8]; 56] = [
    b"\"", b"\"\"", b",", b";", b"\t", b"|", b"\n", b"\r", b"\r\n", b" ", b"\0", b"\x85", b"\xff\xfe", b"\xfe\xff", b"\xef\xbb\xbf",
    b"\x1f\x8b", b"\xc3", "é".as_bytes(), "😀".as_bytes(), "İ".as_bytes(), b"sep=", b"__label__", b":", b"-1", b"-", b"1e999", b"0,5",
    b"18446744073709551615", b"{", b"}", b"[", b"]", b"null", b"true", b"\\", b"\\ud800", b"[]", b"{}", b"text", b"label", b"\"qas\":",
    b"\"is_impossible\":true,", b"\"answers\":", b"\"data\":",
    b"'", b"\\\"", b"@", b"+", b"#", b"\n\n", b"B-", b"I-X", b"O", b"array(", b")", b"\\x",
];

/// The name of a file, and its contents.
fn seeds(reader: &str) -> Vec<(&'static str, String)> {
    let rows = |line: &str| {
        (0..8).map(|row| line.replace('N', &row.to_string()).replace('L', ["0", "1"][row % 2])).collect::<String>()
    };
    match reader {
        "delimited" => vec![
            ("a.csv", format!("Title\ntext,label\n{}", rows("\"a \"\"N\"\",\n b\",L\n"))),
            ("a.tsv", format!("sentence1\tsentence2\tscore\n{}", rows("a \"N\tb c\tN,5\r\n"))),
            ("a", format!("sep=;\n{}", rows("L;some text N\n"))),
            ("a.csv", format!("id,question,context,answer,answer_start\n{}", rows("N,Who?,é Zoé N,Zoé,2\n"))),
        ],
        "lines" => vec![("a.txt", rows("__label__L text N\n")), ("a.label", rows("L:xN What is N ?\r")), ("a", rows("just text N\n"))],
        "json" => vec![
            ("a.jsonl", rows("{\"text\":\"a N\",\"label\":L}\n")),
            ("a.json", r#"{"text":{"0":"a","1":"b"},"label":[0,1.5]}"#.into()),
            ("a", format!(r#"{{"data":[{{"title":"t","paragraphs":[{{"context":"é Zoé","qas":[{{"id":"1",{QUESTION}}},{{"id":2,"question":"?","answers":[]}}]}}]}}]}}"#)),
            ("a", r#"{"header":{}} {"context":"é Zoé","qas":[{"qid":"1","question":"?","answers":["Zoé"],"detected_answers":[{"text":"zoé","char_spans":[[2,4]]}]}]}"#.into()),
            ("a", r#"[{"context":"é Zoé","question":"?","answers":{"text":["Zoé"],"answer_start":[3]}}]"#.into()),
        ],
        "dialects" => vec![
            ("a.csv", format!("text,label\n{}", rows("\"a \\\"N\\\", b\",L\n"))),
            ("a.csv", format!("'text','label'\n{}", rows("'it''s N,\r b','L'\n"))),
            ("a.csv", format!("v1,v2,,\nx,a b, c,\n{}", rows("L,a N,,\n"))),
            ("a.txt", rows("Sales of N.@xL\r\n")),
            ("a.txt", rows("__label__L , __label__N \"a\nN\"\n")),
        ],
        "lists" => vec![
            ("a.csv", format!("text,labels\n{}", rows("a N,\"['x\\xe9' 'L']\"\n"))),
            ("a.csv", format!("text,labels\nb,0\nc,1\n{}", rows("a N,L|N\n"))),
            ("a.csv", format!("text,x,y,z\n{}", rows("a N,L,L,L\n"))),
            ("a.csv", "question,context,answers\nWho?,é Zoé,\"{'text': array(['Zoé'], dtype=object), 'answer_start': array([2])}\"".into()),
            ("a.jsonl", rows("{\"text\":\"a N\",\"cats\":{\"x\":L,\"y\":0.N}}\n")),
            ("a.jsonl", rows("{\"text\":\"a N\",\"accept\":[L],\"answer\":\"accept\"}\n")),
            ("a.json", r#"{"columns":["text","label"],"data":[["a",[0,1]],["b",[1,1]]]}"#.into()),
            ("a.json", r#"{"train":[["a","x"]],"test":[["b","y"]]}"#.into()),
            ("a", rows(r#"{"data":{"text":"a N"},"annotations":[{"result":[{"from_name":"c","type":"choices","value":{"choices":["L"]}}]}]}"#)),
        ],
        "tags" => vec![
            ("a.conll", rows("Zoé B-L\nN I-L\nsaw O\n\n")),
            ("a", rows("# a = b\n1-2\tx\t_\t_\t_\t_\t_\t_\t_\t_\n1\tN\t_\tXL\t_\t_\t_\t_\t_\t_\n\n")),
            ("a.csv", format!("sentence_id,word,tag\n{}", rows("N,Zoé,S-L\nN,saw,O\n"))),
            ("a.jsonl", rows("{\"tokens\":[\"a\",\"N\"],\"tags\":[\"O\",\"I-L\"]}\n")),
            ("a.jsonl", rows("{\"text\":\"é 河流 Zoé, N\",\"label\":[[L,3,\"X\"],[5,N,\"Y\"]]}\n")),
        ],
        "answers" => vec![
            ("a.json", r#"{"1":[{"text":"a","probability":0.5},{"text":"b","score":1}],"1":{"answer":"b"}}"#.into()),
            ("a.json", r#"{"1":"Zoé","2":null,"3":4}"#.into()),
            ("a.csv", format!("Id,Predicted\r\n{}", rows("N,\"a, L\"\r\n"))),
            ("a", rows("{\"id\":\"N\",\"prediction_text\":\"a\"}\n")),
        ],
        _ => panic!("there is no reader {reader}"),
    }
}

fn mutate(bytes: &mut Vec<u8>, other: &[u8], rng: &mut Rng) {
    let at = rng.below(bytes.len() + 1);
    let end = (at + rng.below(12)).min(bytes.len());
    let (replaced, new): (_, Vec<u8>) = match rng.below(8) {
        0 => (at..end, Vec::new()),
        1 => (at..bytes.len(), Vec::new()),
        2 => (at..(at + 1).min(end), vec![rng.bits() as u8]),
        3 => (at..at, bytes[at..end].repeat(1 << rng.below(8))),
        4 => (at..end, other.iter().skip(rng.below(other.len() + 1)).take(rng.below(60)).copied().collect()),
        5 => (at..(at + 1).min(end), vec![b'0' + rng.below(10) as u8]),
        nth => (at..if nth == 6 { at } else { end }, PIECES[rng.below(PIECES.len())].into()),
    };
    bytes.splice(replaced, new);
}

/// Reads a file with random flags, and describes the result.
fn outcome(reader: &str, name: &str, bytes: &[u8], rng: &mut Rng) -> crate::Result<String> {
    if reader == "answers" {
        return Ok(format!("{:?}", answers::parse(bytes.into(), name)?.len().checked_ilog2()));
    }
    let mut flag = || rng.choose(&[None, None, None, None, None, None, Some(true), Some(false)]).copied().flatten();
    let layout = Layout {
        header: flag(),
        quotes: flag(),
        task: [[TaskKind::Qa, TaskKind::Regression], [TaskKind::Tagging, TaskKind::MultiLabel]]
            .into_iter()
            .find_map(|tasks| Some(tasks[usize::from(flag()?)])),
        ..Layout::default()
    };
    let mut gatherer =
        Gatherer::new(&layout, [Labels::Required, Labels::Optional, Labels::Scored, Labels::Ignored][rng.below(4)]);
    gatherer.add_bytes(name, bytes.into())?;
    gatherer.add_set(&[], None)?;
    let dataset = gatherer.finish()?;
    let (examples, distinct) = (&dataset.examples, Distinct::among(&dataset, dataset.set(0)));
    assert!(distinct.rows.len() <= examples.len() && dataset.digest(examples).len() == 64);
    assert!(
        examples
            .iter()
            .all(|one| one.tags.as_ref().is_none_or(|tags| tags.len() == one.tidied().text.split(' ').count()))
    );
    assert!(examples.iter().all(|one| one.gold().spans.iter().all(|span| one.context().get(span.clone()).is_some())));
    Ok(format!(
        "{:?} {} {:?}",
        dataset.task,
        dataset.warnings().len(),
        dataset.skipped.0.iter().map(|skipped| skipped.reason).collect::<Vec<_>>()
    ))
}

/// Gives the number of files tried, the kinds of outcome, and the longest that a file took.
fn fuzz(reader: &str, seed: u64, goes_on: impl Fn(usize) -> bool) -> (usize, usize, Duration) {
    let mut corpus: Vec<(&str, Vec<u8>)> = seeds(reader).into_iter().map(|(name, text)| (name, text.into())).collect();
    let (mut rng, mut seen, mut slowest, given) =
        (Stream::new(seed).child(reader).rng(), HashSet::new(), Duration::ZERO, corpus.len());
    for tried in 0.. {
        if !goes_on(tried) {
            return (tried, seen.len(), slowest);
        }
        let among = if tried % 2 == 0 { given } else { corpus.len() };
        let ((name, mut bytes), other) = (corpus[rng.below(among)].clone(), rng.below(corpus.len()));
        (0..=rng.below(4)).for_each(|_| mutate(&mut bytes, &corpus[other].1, &mut rng));
        let started = Instant::now();
        let found = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| outcome(reader, name, &bytes, &mut rng)));
        let found = found.unwrap_or_else(|_| panic!("{name}: b\"{}\"", bytes.escape_ascii()));
        slowest = slowest.max(started.elapsed());
        let said =
            found.unwrap_or_else(|error| error.to_string().split(['"', '`', '\n']).next().unwrap_or_default().into());
        let kind: String = said.chars().filter(|c| !c.is_ascii_digit()).take(70).collect();
        if bytes.len() < 20_000 && seen.len() < 5000 && seen.insert((name, kind, bytes.len().checked_ilog2())) {
            corpus.push((name, bytes));
        }
    }
    unreachable!()
}

#[test]
fn damaged_files_give_examples_or_errors() {
    for reader in ["delimited", "dialects", "lines", "json", "lists", "tags", "answers"] {
        assert!(fuzz(reader, 1, |tried| tried < 2000).1 > 20, "{reader}");
    }
}

#[test]
#[ignore = "takes ten minutes for each reader"]
fn fuzzing_at_length() {
    let (reader, started) = (std::env::var("AUGSTUDY_FUZZ").expect(".ci/fuzz names the reader"), Instant::now());
    let seconds = std::env::var("AUGSTUDY_FUZZ_SECONDS").map_or(600, |seconds| seconds.parse().unwrap());
    let (tried, kinds, slowest) = fuzz(&reader, 2, |_| started.elapsed() < Duration::from_secs(seconds));
    println!("{reader}: {tried} files, {kinds} kinds of outcome, the slowest in {slowest:?}");
    assert!(slowest < Duration::from_secs(10));
}
