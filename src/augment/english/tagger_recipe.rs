//! How `assets/tagger/weights.bin.gz` is made from UD English EWT, and how well it tags.
//!
//! `AUGSTUDY_RETRAIN=1 cargo test --lib tagger_recipe -- --ignored` writes the file anew.

use std::io::Write;

use super::tagger::{ByFeature, START, TAGS, Tagger, Weights, best, bundled_weights, features, read, tag_words};
use crate::data::formats::gunzip;
use crate::stats::random::Stream;

type Sentence = (Vec<String>, Vec<u8>);

const EPOCHS: usize = 8;
/// Averaged weights are stored in steps of one over this. Those under `SMALLEST` steps are dropped.
const STEPS: f64 = 2.0;
const SMALLEST: f64 = 4.0;

fn treebank(file: &str) -> Vec<Sentence> {
    let bytes = std::fs::read(format!("../shared/data/ud-ewt/{file}")).unwrap();
    let text = String::from_utf8(if file.ends_with(".gz") { gunzip(&bytes).unwrap() } else { bytes }).unwrap();
    let place = |name: &str| TAGS.iter().position(|(known, _)| *known == name);
    let word = |line: &str| {
        let fields: Vec<&str> = line.split('\t').collect();
        fields[0].parse::<u32>().ok()?;
        Some((
            fields[1].to_owned(),
            place(&format!("{} {}", fields[3], fields[4])).or_else(|| place(fields[3])).unwrap() as u8,
        ))
    };
    text.trim().split("\n\n").map(|sentence| sentence.lines().filter_map(word).unzip()).collect()
}

fn lower_cased(sentences: &[Sentence]) -> Vec<Sentence> {
    sentences
        .iter()
        .map(|(words, tags)| (words.iter().map(|word| word.to_lowercase()).collect(), tags.clone()))
        .collect()
}

fn borrowed(words: &[String]) -> Vec<&str> {
    words.iter().map(String::as_str).collect()
}

/// Each sentence is seen as written and in lower case. A word is also learnt from when its tag wins only narrowly.
fn train() -> Weights {
    const MARGIN: i32 = 12;
    let mut sentences = treebank("en_ewt-ud-train.conllu.gz");
    sentences.extend(lower_cased(&sentences));
    // For each feature, its weights and the sum of each update times its moment, from which the average follows.
    let mut model: ByFeature<([i32; 26], [i64; 26])> = ByFeature::default();
    let (mut rng, mut moment) = (Stream::new(1).rng(), 0);
    for _ in 0..EPOCHS {
        rng.shuffle(&mut sentences);
        for (words, tags) in &sentences {
            let mut before = START;
            for (window, &gold) in read(&borrowed(words)).windows(5).zip(tags) {
                // Dropping features at random makes the others useful for words that were never seen.
                let active: Vec<u32> = features(window, before).into_iter().filter(|_| rng.below(5) > 0).collect();
                let mut scores = [0; 26];
                for (weights, _) in active.iter().filter_map(|feature| model.get(feature)) {
                    scores.iter_mut().zip(weights).for_each(|(score, weight)| *score += weight);
                }
                before = [before[1], best(&scores)];
                scores[gold as usize] -= MARGIN;
                let rival = best(&scores);
                moment += 1;
                for feature in active.into_iter().filter(|_| rival != gold) {
                    let (weights, timed) = model.entry(feature).or_default();
                    for (tag, change) in [(gold, 1), (rival, -1)] {
                        weights[tag as usize] += change;
                        timed[tag as usize] += i64::from(change) * moment;
                    }
                }
            }
        }
    }
    let stored = |(feature, (weights, timed)): (u32, ([i32; 26], [i64; 26]))| {
        let mut row = [0; 32];
        for tag in 0..26 {
            let steps = (f64::from(weights[tag]) - timed[tag] as f64 / moment as f64) * STEPS;
            row[tag] = if steps.abs() < SMALLEST { 0 } else { steps.round() as i8 };
        }
        (row != [0; 32]).then_some((feature, row))
    };
    model.into_iter().filter_map(stored).collect()
}

fn save(weights: &Weights) {
    let mut rows: Vec<_> = weights.iter().collect();
    rows.sort();
    let file = std::fs::File::create("assets/tagger/weights.bin.gz").unwrap();
    let mut out = flate2::write::GzEncoder::new(file, flate2::Compression::best());
    for (feature, row) in rows {
        let pairs: Vec<u8> = row
            .iter()
            .zip(0..)
            .filter(|(weight, _)| **weight != 0)
            .flat_map(|(&weight, tag)| [tag, weight as u8])
            .collect();
        out.write_all(&[&feature.to_be_bytes()[..], &[pairs.len() as u8 / 2], &pairs].concat()).unwrap();
    }
    out.finish().unwrap();
}

/// The percentage of universal tags that are right.
fn accuracy(weights: &Weights, sentences: &[Sentence]) -> f64 {
    let universal = |tag: u8| TAGS[tag as usize].0.split(' ').next();
    let (tagger, mut right, mut all) = (Tagger::new(weights), 0, 0);
    for (words, gold) in sentences {
        right += tag_words(&tagger, &borrowed(words))
            .iter()
            .zip(gold)
            .filter(|(tag, gold)| universal(tag.0) == universal(**gold))
            .count();
        all += gold.len();
    }
    100.0 * right as f64 / all as f64
}

#[test]
#[ignore = "needs ../shared"]
fn the_bundled_weights_are_the_recipes_and_tag_93_percent_right() {
    let weights = train();
    let test = treebank("en_ewt-ud-test.conllu");
    let (cased, lower) = (accuracy(&weights, &test), accuracy(&weights, &lower_cased(&test)));
    let dev = accuracy(&weights, &treebank("en_ewt-ud-dev.conllu"));
    println!("{} features; dev {dev:.2}%, test {cased:.2}%, test in lower case {lower:.2}%", weights.len());
    if std::env::var_os("AUGSTUDY_RETRAIN").is_some() {
        save(&weights);
    } else {
        assert!(weights == bundled_weights(), "the bundled weights differ from the recipe's");
    }
    assert!(cased >= 93.0 && lower >= 91.0);
}
