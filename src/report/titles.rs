//! The heading of each table and figure on a page. A paper has only their captions.

/// By the start of a name. The longest that fits is taken.
const TABLES: [(&str, &str); 41] = [
    ("advice", "The arm to go with"),
    ("all-seeds", "Differences over all runs"),
    ("answers", "Scores by domain"),
    ("baselines", "Models trained in domain only"),
    ("broken", "Answers that stopped being exact"),
    ("cells", "Every score"),
    ("chosen", "Chosen settings"),
    ("classes", "F1 by class"),
    ("compute", "Trials and time"),
    ("configs", "Chosen configs"),
    ("confusion", "Confusion matrix"),
    ("controls", "Controls"),
    ("costs", "Costs beside gains"),
    ("datasets", "The datasets"),
    ("decisions", "Decisions"),
    ("disputed", "Labels worth a second look"),
    ("domains", "Scores on further test sets"),
    ("edits", "How the rows differ from their sources"),
    ("entities", "Kinds of error in entities"),
    ("fixed", "Answers that became exact"),
    ("fixed-and-broken", "Examples fixed and broken"),
    ("gains", "Mean gains"),
    ("gate", "The gate's weights"),
    ("head-to-head", "Arms head to head"),
    ("labels", "Half the labels, and all"),
    ("main", "Scores by arm and dataset"),
    ("measured", "Printed beside measured"),
    ("mixture", "BoBA and its stages"),
    ("models", "The models"),
    ("overlaps", "Answers that contain the gold one"),
    ("pooled", "Gains over all datasets"),
    ("proposals", "Variants of BoBA"),
    ("question-words", "Scores by question word"),
    ("race", "The race between models"),
    ("recipes", "Recipes tried"),
    ("reference", "Beside a linear model"),
    ("rejections", "Significant gains, counted"),
    ("rescued", "Examples that only augmentation gets right"),
    ("same-models", "The paper's models, printed and measured"),
    ("sufficiency", "Augmentation against more data"),
    ("t-tests", "The paper's t-tests"),
];

const FIGURES: [(&str, &str); 11] = [
    ("budget", "Score against search budget"),
    ("dose", "Score against dose"),
    ("effects", "Differences and their intervals"),
    ("gains", "Gains by training size"),
    ("labels", "Score against labels"),
    ("learning-rate", "Score against learning rate"),
    ("lengths", "Lengths of answers"),
    ("mixture", "The mixture of experts"),
    ("overview", "Scores and gains"),
    ("rounds", "Intervals, round by round"),
    ("seeds", "The score of every run"),
];

fn title(known: &[(&str, &str)], name: &str) -> String {
    let rest = |start: &str| name.strip_prefix(start).filter(|rest| rest.is_empty() || rest.starts_with('-'));
    let fitting =
        known.iter().filter_map(|(start, title)| Some((rest(start)?, title))).min_by_key(|(rest, _)| rest.len());
    match fitting {
        Some(("", title)) => (*title).into(),
        Some(("-printed", title)) => format!("{title}, as printed"),
        Some((rest, title)) => format!("{title}: {}", &rest[1..]),
        None => super::names::title(&name.replace('-', " ")),
    }
}

pub fn of_table(name: &str) -> String {
    title(&TABLES, name)
}

pub fn of_figure(name: &str) -> String {
    title(&FIGURES, name)
}
