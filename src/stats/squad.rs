//! An answer against its gold answers, by the rules of SQuAD (Rajpurkar et al. 2016).

/// How an answer stands to the gold ones. All but the first are wrong for exact match.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Exact,
    /// It holds all of a gold answer's words, in a row, and more.
    Overlapping,
    /// It shares a word with a gold answer.
    Partial,
    Missed,
}

impl Kind {
    pub const ALL: [Self; 4] = [Self::Exact, Self::Overlapping, Self::Partial, Self::Missed];

    pub fn name(self) -> &'static str {
        ["exact", "overlapping", "partial", "missed"][self as usize]
    }

    /// In points.
    pub fn exact_match(self) -> f64 {
        if self == Self::Exact { 100.0 } else { 0.0 }
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Judgement {
    pub kind: Kind,
    /// In points.
    pub f1: f64,
    /// The place of the gold answer that gave it its kind.
    pub nearest: usize,
}

impl Judgement {
    /// Of a question that has no prediction.
    pub const MISSING: Self = Self { kind: Kind::Missed, f1: 0.0, nearest: 0 };
}

/// In lower case, without ASCII punctuation and without articles.
pub fn words(text: &str) -> Vec<String> {
    let plain: String = text.to_lowercase().chars().filter(|c| !c.is_ascii_punctuation()).collect();
    let mut kept = String::with_capacity(plain.len());
    // An article may stand against a mark that is not ASCII, such as a dash.
    for run in plain.split_inclusive(|c: char| !c.is_alphanumeric()) {
        let word = run.trim_end_matches(|c: char| !c.is_alphanumeric());
        kept.extend([if ["a", "an", "the"].contains(&word) { " " } else { word }, &run[word.len()..]]);
    }
    // Python takes four separators among the control characters for spaces.
    let is_space = |c: char| c.is_whitespace() || ('\u{1c}'..='\u{1f}').contains(&c);
    kept.split(is_space).filter(|word| !word.is_empty()).map(str::to_owned).collect()
}

fn against(predicted: &[String], gold: &[String]) -> (Kind, f64) {
    let mut unused: Vec<&String> = gold.iter().collect();
    let mut shared = |word: &&String| unused.iter().position(|gold| gold == word).map(|at| unused.swap_remove(at));
    let common = predicted.iter().filter(|word| shared(word).is_some()).count();
    let kind = match common {
        _ if predicted == gold => Kind::Exact,
        0 => Kind::Missed,
        _ if predicted.windows(gold.len()).any(|run| run == gold) => Kind::Overlapping,
        _ => Kind::Partial,
    };
    (kind, 200.0 * common as f64 / (predicted.len() + gold.len()).max(1) as f64)
}

/// The best over `golds`. A question with none is unanswerable, and only an empty answer is right.
pub fn judge(predicted: &str, golds: &[String]) -> Judgement {
    let predicted = words(predicted);
    let each: Vec<(Kind, f64)> = golds.iter().map(|gold| against(&predicted, &words(gold))).collect();
    let nearest = (0..each.len()).min_by(|&a, &b| each[a].0.cmp(&each[b].0).then(each[b].1.total_cmp(&each[a].1)));
    match nearest {
        Some(nearest) => {
            Judgement { kind: each[nearest].0, f1: each.iter().map(|(_, f1)| *f1).fold(0.0, f64::max), nearest }
        }
        None if predicted.is_empty() => Judgement { kind: Kind::Exact, f1: 100.0, nearest: 0 },
        None => Judgement::MISSING,
    }
}

#[cfg(test)]
mod tests {
    use super::super::reference;
    use super::*;

    #[test]
    fn scores_match_those_of_torchmetrics() {
        for case in reference("answers") {
            let golds: Vec<String> = serde_json::from_value(case["golds"].clone()).unwrap();
            let found = judge(case["predicted"].as_str().unwrap(), &golds);
            assert_eq!(found.kind.exact_match(), case["exact_match"], "{case}");
            assert!((found.f1 - case["f1"].as_f64().unwrap()).abs() < 1e-4, "{case}");
        }
    }

    #[test]
    fn an_overlap_holds_whole_words_in_their_order() {
        let golds = ["Facing the Flag".to_owned(), "acid".to_owned()];
        let kinds = ["facing flag!", "his novel Facing the Flag", "flag, facing", "placid", ""];
        assert_eq!(
            kinds.map(|predicted| judge(predicted, &golds).kind),
            [Kind::Exact, Kind::Overlapping, Kind::Partial, Kind::Missed, Kind::Missed]
        );
        assert_eq!(judge("the strong acid", &golds).nearest, 1);
    }
}
