use std::collections::BTreeSet;

use super::*;
use crate::augment::Row;
use crate::data::{Example, Label};
use crate::options::Augmentation;
use crate::stats::random::Stream;
use crate::study::{Config, Method};

const ALL: [Operation; 4] = [Operation::Sr, Operation::Ri, Operation::Rs, Operation::Rd];

fn variants(text: &str, operations: &[Operation], change: impl Fn(&mut MethodSettings)) -> BTreeSet<String> {
    let mut eda = Augmentation { dose: 600.0, ..Augmentation::new(Method::Eda) };
    eda.settings.operations = operations.to_vec();
    change(&mut eda.settings);
    eda.of_text(text).unwrap().into_iter().collect()
}

#[test]
fn synonyms_share_the_part_of_speech() {
    for text in ["to back the government", "They decided to back the government."] {
        let tagged = variants(text, &[Operation::Sr], |_| {});
        assert!(tagged.contains(&text.replace("back", "endorse")) && tagged.contains(&text.replace("back", "support")));
        assert!(!tagged.contains(&text.replace("back", "rear")));
        assert!(
            variants(text, &[Operation::Sr], |settings| settings.pos = Some(false))
                .contains(&text.replace("back", "rear"))
        );
    }
}

#[test]
fn synonyms_take_the_inflection_and_case() {
    let found = variants("She bought two cars", &[Operation::Sr], |_| {});
    for expected in ["She purchased two cars", "She bought two automobiles", "She bought two cable cars"] {
        assert!(found.contains(expected), "{found:?}");
    }
    assert!(found.iter().all(|text| !text.contains('_') && text.ends_with('s')));
    assert!(variants("Cars are not cheap.", &[Operation::Sr], |_| {}).contains("Automobiles are not cheap."));
    assert!(
        variants("She bought two CARS today.", &[Operation::Sr], |_| {}).contains("She bought two AUTOMOBILES today.")
    );
    assert!(
        variants("she bought two cars , did n't she ?", &[Operation::Sr], |_| {})
            .contains("she purchased two cars , did n't she ?")
    );
}

#[test]
fn names_get_no_synonyms() {
    for (text, names) in [
        ("Apple opened a store in Reading.", ["Apple", "Reading"]),
        ("Turkey sells cloth to China.", ["Turkey", "China"]),
        ("Shell and Target cut their prices.", ["Shell", "Target"]),
        ("We watched Frozen in Nice.", ["Frozen", "Nice"]),
        ("we flew from turkey to china.", ["turkey", "china"]),
        ("Bath is a city near Wells.", ["Bath ", "Wells."]),
    ] {
        let rows = variants(text, &[Operation::Sr], |_| {});
        assert!(rows.len() > 1 && rows.iter().all(|row| names.iter().all(|name| row.contains(name))), "{rows:?}");
    }
    assert!(variants("we had a turkey and a bath", &[Operation::Sr], |_| {}).contains("we had a turkey and a bathtub"));
}

#[test]
fn an_article_fits_the_new_word_after_it() {
    let rows = |text: &str| variants(text, &[Operation::Sr, Operation::Ri], |_| {});
    for (text, row) in [
        ("She bought a car.", "She bought an automobile."),
        ("She bought a car.", "She bought an automobile car."),
        ("An idea came.", "A thought came."),
        ("We chose plan A car.", "We chose plan A automobile."),
    ] {
        assert!(rows(text).contains(row), "{row}");
    }
    assert!(rows("She bought a car.").iter().all(|row| !row.contains(" a auto") && !row.contains(" an car")));
}

#[test]
fn slots_and_marked_spans_stay_whole() {
    let spans = ["{first name}", "{{ order }}", "[the old town](place)", "%(count)d", "[time : next week]"];
    let text = format!("Send the parcel {} before noon", spans.join(" with good food "));
    let rows = variants(&text, &ALL, |settings| settings.rate = Some(0.5));
    assert!(rows.len() > 100 && rows.iter().all(|row| spans.iter().all(|span| row.contains(span))));
}

#[test]
fn harmless_words_do_not_become_slurs() {
    for (text, unwanted) in [
        ("He lit a cigarette.", "fag"),
        ("The rooster woke the farm.", "cock"),
        ("My only gripe is that.", "bitch"),
        ("I felt like an idiot.", "retard"),
    ] {
        for pos in [true, false] {
            let rows = variants(text, &[Operation::Sr, Operation::Ri], |settings| settings.pos = Some(pos));
            assert!(rows.len() > 1 && rows.iter().all(|row| !row.contains(unwanted)), "{text}");
        }
    }
}

#[test]
fn text_without_spaces_is_edited_by_its_words() {
    let rows = variants("房间很干净，见{place}。", &[Operation::Rs, Operation::Rd], |_| {});
    assert!(rows.contains("很干净，见{place}。") && rows.iter().all(|row| row.contains("{place}")), "{rows:?}");
    assert!(rows.iter().all(|row| row.contains('房') == row.contains("房间")));
}

#[test]
fn words_keep_their_inner_marks_and_punctuation_stays_put() {
    let text = "Don't pay $4.50 for O'Neil's café (really)!";
    let swapped = variants(text, &[Operation::Rs], |_| {});
    assert_eq!(swapped.len(), 21);
    assert!(swapped.contains("Don't pay really for O'Neil's café ($4.50)!"));
    assert!(variants(text, &[Operation::Rd], |_| {}).contains("Don't pay for O'Neil's café (really)!"));
    assert!(
        variants(text, &[Operation::Sr], |_| {})
            .iter()
            .all(|row| row.starts_with("Don't ") && row.contains(" $4.50 for O'Neil's café ("))
    );
}

#[test]
fn texts_with_nothing_to_edit_come_back_whole() {
    for text in ["123", "?!", "🙂", "the", "<br />"] {
        assert_eq!(variants(text, &ALL, |settings| settings.rate = Some(1.0)), BTreeSet::from([text.to_owned()]));
    }
}

#[test]
fn protected_spans_survive_any_rate() {
    let text = "Good film<br />see https://example.org/a?b=c and ask @anna_b about New  York or NOT ticket AB-12 today";
    for row in variants(text, &ALL, |settings| {
        (settings.rate, settings.protect) = (Some(0.9), vec!["new york".into(), "not".into()]);
        settings.protect_pattern = vec![r"[A-Z]+-\d+".into()];
    }) {
        let places = ["<br />", "https://example.org/a?b=c", "@anna_b", "New  York", "NOT", "AB-12"]
            .map(|span| row.find(span).expect(&row));
        assert!(places.is_sorted(), "{row}");
        assert!(row.split([' ', '>']).any(|word| word == "https://example.org/a?b=c"), "{row}");
    }
}

#[test]
fn a_dose_is_spread_evenly_and_halves_round_up() {
    let example = Example::new("a b".into(), None, Label::Unknown);
    for (dose, total) in [(0.5, 4), (1.0, 7), (1.5, 11), (2.0, 14)] {
        let counts = Request::new(&[&example; 7], &[0; 7], &[], &Config::with_dose(dose), Stream::new(1)).counts;
        assert_eq!(counts.iter().sum::<usize>(), total);
        assert!(counts.iter().max().unwrap() - counts.iter().min().unwrap() <= 1);
    }
}

#[test]
fn the_rate_sets_how_many_words_are_touched() {
    let text = (0..30).map(|index| format!("w{index}")).collect::<Vec<_>>().join(" ");
    let eda = |operation, text: &str| {
        let mut eda = Augmentation { dose: 1000.0, ..Augmentation::new(Method::Eda) };
        eda.settings.operations = vec![operation];
        eda.of_text(text).unwrap()
    };
    let kept: usize = eda(Operation::Rd, &text).iter().map(|row| row.split(' ').count()).sum();
    assert!(kept.abs_diff(27_000) < 200);
    let moved = |row: &String| row.split(' ').zip(text.split(' ')).filter(|(a, b)| a != b).count();
    assert_eq!(eda(Operation::Rs, &text).iter().map(moved).max(), Some(6));
    let sentence = "She bought a car . ".repeat(8);
    assert!(eda(Operation::Ri, &sentence).iter().map(|row| row.split_whitespace().count()).min() == Some(43));
}

/// Words, marks, odd spaces and arbitrary code points, run together.
pub fn arbitrary_text(rng: &mut Rng) -> String {
    const PIECES: [&str; 24] = [
        "good",
        "cars",
        "bought",
        "The",
        "İ",
        "ß",
        "n't",
        "'s",
        " ",
        " ",
        " ",
        "  ",
        "\n",
        "\u{a0}",
        "\u{301}",
        ".",
        "(",
        "\"",
        "-5",
        "@x",
        "<b>",
        "http://a",
        "👩‍👩‍👧",
        "中文",
    ];
    let piece = |rng: &mut Rng| match rng.below(8) {
        0 => char::from_u32(rng.below(0x2_0000) as u32).unwrap_or('x').to_string(),
        _ => PIECES[rng.below(PIECES.len())].to_owned(),
    };
    let text: String = (0..1 + rng.below(25)).map(|_| piece(rng)).collect();
    if text.trim().is_empty() { "x".into() } else { text }
}

#[test]
fn arbitrary_text_changes_only_inside_its_words() {
    let (mut rng, eda) = (Stream::new(1).rng(), Eda::new(&MethodSettings::default()).unwrap());
    for _ in 0..5000 {
        let (text, rate) = (arbitrary_text(&mut rng), rng.unit());
        let draft = Draft { text: text.clone(), kept: Vec::new() };
        let words = editable(&eda.scanner.tokens(&draft));
        for operation in ALL {
            let edits = eda.edit(&eda.scan(&draft), (operation, rate), &mut rng, Draw::Allowed).unwrap();
            for Edit { range, .. } in &edits {
                let inside = |(at, c): (usize, char)| {
                    c.is_whitespace() || words.iter().any(|word| word.contains(&(range.start + at)))
                };
                assert!(text[range.clone()].char_indices().all(inside), "{text:?}");
            }
            let row = crate::augment::edit::apply(&text, edits);
            assert!(!row.trim().is_empty(), "{text:?}");
            let sorted = |text: &str| {
                text.chars().fold(std::collections::BTreeMap::new(), |mut all, c| {
                    *all.entry(c).or_insert(0) += 1;
                    all
                })
            };
            let is_within = |short: &str, long: &str| {
                let mut long = long.chars();
                short.chars().all(|c| long.any(|other| other == c))
            };
            match operation {
                Operation::Rs => assert_eq!(sorted(&row), sorted(&text)),
                Operation::Rd => assert!(is_within(&row, &text), "{text:?} {row:?}"),
                Operation::Ri => assert!(is_within(&text, &row), "{text:?} {row:?}"),
                Operation::Sr => assert_eq!(
                    row.matches(['(', '"', '\n', '<', '@']).count(),
                    text.matches(['(', '"', '\n', '<', '@']).count()
                ),
            }
        }
    }
}

#[test]
fn any_method_gives_arbitrary_text_its_exact_count_and_the_same_bytes_again() {
    let mut rng = Stream::new(2).rng();
    for method in [Method::Duplicate, Method::Eda, Method::Aeda] {
        let augmenter = crate::augment::build(method, &MethodSettings::default(), "cpu").unwrap();
        for case in 0..200 {
            let (count, halves) = (1 + rng.below(9), rng.below(6));
            let example = |_| Example::new(arbitrary_text(&mut rng), None, Label::Unknown);
            let examples: Vec<Example> = (0..count).map(example).collect();
            let (sources, config): (Vec<&Example>, _) =
                (examples.iter().collect(), Config::with_dose(halves as f64 / 2.0));
            let rows = || augmenter.rows(&Request::new(&sources, &[], &[], &config, Stream::new(case))).unwrap();
            assert!(rows().len() == (count * halves).div_ceil(2) && rows() == rows());
            for Row { source, example, .. } in rows() {
                let unmarked = |text: &str| text.replace(['.', ';', '?', ':', '!', ',', ' '], "");
                assert!(!example.text.trim().is_empty());
                assert!(method == Method::Eda || unmarked(&example.text) == unmarked(&examples[source].text));
            }
        }
    }
}

#[test]
fn every_method_leaves_every_answer_at_its_offset() {
    use crate::data::questions::Gold;
    use crate::study::Method;
    let mut rng = Stream::new(2).rng();
    let question = |_| {
        let context = format!("{} x {}", arbitrary_text(&mut rng), arbitrary_text(&mut rng));
        let mut edge = || context.floor_char_boundary(rng.below(context.len() + 1));
        let spans: Vec<_> = (0..3).map(|_| edge()..edge()).filter(|span| span.start < span.end).collect();
        let answers = spans.iter().map(|span| context[span.clone()].to_owned()).collect();
        let gold = Some(Box::new(Gold { answers, spans, ..Gold::default() }));
        Example { gold, ..Example::new("Why?".into(), Some(context), Label::Unknown) }
    };
    let examples: Vec<Example> = (0..1500).map(question).collect();
    let (sources, indices): (Vec<&Example>, Vec<usize>) = examples.iter().zip(0..).unzip();
    for (method, rate) in
        [Method::Eda, Method::Aeda, Method::Boba].into_iter().flat_map(|method| [(method, 0.3), (method, 0.9)])
    {
        let rates = ["rate", "beta", "gamma", "insertion", "deletion"].map(|name| (name.to_owned(), rate));
        let config = rates.into_iter().chain([("dose".into(), 2.0)]).collect();
        let augmenter = crate::augment::build(method, &MethodSettings::default(), "cpu").unwrap();
        let rows = augmenter.rows(&Request::new(&sources, &indices, &[], &config, Stream::new(1))).unwrap();
        for Row { example, .. } in &rows {
            let found: Vec<&str> = example.gold().spans.iter().map(|span| &example.context()[span.clone()]).collect();
            assert_eq!(
                (example.text.as_str(), found),
                ("Why?", example.gold().answers.iter().map(String::as_str).collect())
            );
        }
        assert!(rows.iter().filter(|row| row.example != examples[row.source]).count() > rows.len() / 4, "{method:?}");
    }
}
