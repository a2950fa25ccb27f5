//! The model card of `--save`: what was trained, why, and what score to expect of it.

use super::data::{Data, Rows};
use crate::analysis::{Advice, Analysis, CellResult};
use crate::linear;
use crate::report::answer_in_words;
use crate::stats::decision::Decision;
use crate::study::{Cell, Config, ModelSetup, TaskKind};
use crate::text::prose::{count, counted};

const PREDICT: &str = "```sh\naugstudy predict new.csv --model THIS_FOLDER -o predictions.csv\n```\n\n";

/// What to train, and the study behind that.
pub struct Choice<'a> {
    pub analysis: &'a Analysis<'a>,
    pub cell: Cell,
    pub config: Config,
    /// There is none if the study has compared no arm.
    pub advice: Option<Advice<'a>>,
    /// There is none if the run ended before the cell had a score.
    pub result: Option<&'a CellResult<'a>>,
}

impl Choice<'_> {
    /// The points by which the cell's score flatters a model that was chosen on the same rows. Without folds, the race
    /// never sees the test examples.
    fn optimism(&self) -> f64 {
        let race = self.analysis.results.manifest.study.race.as_ref();
        race.filter(|_| self.analysis.folds(&self.cell.dataset).is_some()).map_or(0.0, |race| race.optimism)
    }

    pub fn expected(&self) -> Option<f64> {
        Some(self.result?.score.mean - self.optimism())
    }

    /// The 95% interval for the score of one more model of this recipe: the cell's, widened by how far models differ.
    /// A fold is a small test set, so the scores of folds differ by more than their models do.
    pub fn interval(&self) -> Option<[f64; 2]> {
        let level = self.result?.level(self.analysis.results, &self.result?.kept());
        let folds = self.analysis.folds(&self.cell.dataset).unwrap_or(1) as f64;
        let (centre, reach) = (self.expected()?, level.half_width?.hypot(1.96 * level.deviation? / folds.sqrt()));
        Some([(centre - reach).max(-100.0), (centre + reach).min(100.0)])
    }

    /// The card's paragraphs on what score to expect.
    fn outlook(&self, studied: &Data) -> String {
        let Some(score) = self.expected() else {
            return "The run ended before any trial of this recipe was tested, so its score is not known. The same command \
                goes on, and then saves a model that has a score."
                .into();
        };
        let tested = match studied.setup.folds {
            Some(folds) => format!("{folds}-fold cross-validation"),
            None => counted(studied.setup.test, "held-out example"),
        };
        let interval = self.interval().map_or(String::new(), |[low, high]| {
            format!(
                " The 95% interval is {low:.1} to {high:.1}, which covers the seeds and the choice of test examples."
            )
        });
        let less = match self.optimism() {
            points if points < 0.05 => String::new(),
            points => format!(" It is lowered by {points:.1}, because the same rows chose this model from several."),
        };
        let uneven = match studied.is_uneven {
            true => {
                " The classes are uneven here, so the score may also lie outside it on data in which they have other shares."
            }
            false => "",
        };
        format!(
            "Expect a score ({}) of about **{score:.1}** on new data of the same kind.{interval} The score is the \
             mean of this recipe's trials, each trained on about {} examples and scored by {tested}.{less} This model \
             itself has not been scored, because it was trained on those examples too.\n\n\
             It has had more examples than the trials, so it may score above the interval.{uneven} Texts from another source \
             or a later time usually score lower.",
            studied.setup.metric,
            count(studied.examples_at(self.cell.size)),
        )
    }
}

/// A user's text stays text in Markdown.
fn code(text: &str) -> String {
    format!("`{}`", text.replace(['`', '\n', '\r'], " "))
}

/// What the Hugging Face Hub reads of a card. It refuses a `base_model` that is not one of its own, such as a folder.
fn front_matter(model: &ModelSetup, task: TaskKind) -> String {
    let pipeline = match task {
        TaskKind::Qa => "question-answering",
        TaskKind::Tagging => "token-classification",
        _ => "text-classification",
    };
    // A string of JSON is also one of YAML.
    let base =
        model.commit.as_ref().map_or(String::new(), |_| format!("base_model: {}\n", serde_json::json!(model.id)));
    format!("---\n{base}library_name: transformers\npipeline_tag: {pipeline}\n---\n\n")
}

/// The last argument names the file of the recipe, and that of the rows if they are kept.
pub fn text(
    choice: &Choice<'_>,
    studied: &Data,
    model: &ModelSetup,
    (config, rows): (&Config, &Rows),
    (recipe_file, rows_file): (&str, Option<&str>),
) -> String {
    let (Choice { analysis, advice, cell, .. }, task) = (choice, studied.dataset.task);
    let (front_matter, trained, usage) = match (&model.training, &model.linear) {
        (Some(_), _) => {
            (front_matter(model, task), "fine-tuned", format!("{PREDICT}`transformers` loads this folder too."))
        }
        (_, Some(linear)) => {
            let python = linear::python(linear, task, studied.split.train.examples[0].text_b.is_some());
            let trained =
                if linear.pooling.is_some() { "frozen under a linear model that was trained" } else { "trained" };
            (String::new(), trained, format!("{PREDICT}Or in Python:\n\n```python\n{python}```"))
        }
        _ => {
            let trainer = code(model.command.as_ref().unwrap_or(&model.name));
            (
                String::new(),
                "trained",
                format!("The trainer {trainer} wrote the model's files, so load them as it saved them."),
            )
        }
    };
    let (model, dataset, arm) = (
        code(if model.id.is_empty() { &model.name } else { &model.id }),
        code(&cell.dataset),
        code(&cell.augmentation),
    );
    let standing = match advice.as_ref().map(Advice::decision) {
        None => "No other arm was compared with it.",
        Some(Decision::Undecided) => "The study did not settle that choice, so this is its best guess.",
        _ => "The study settled that choice.",
    };
    // Indented lines are shown as they are, whatever names they hold.
    let answer =
        answer_in_words(analysis, cell).into_iter().map(|line| format!("    {}\n", line.replace(['\n', '\r'], " ")));
    let settings = config.named().into_iter().map(|(name, value)| format!("| {} | {value} |\n", code(&name)));
    let data = rows_file.map_or(String::new(), |name| {
        format!(
            " `{name}` has every row that it trained on. Leave that file out if you share the model but not your data."
        )
    });
    format!(
        "{front_matter}# {model}, {trained} on {dataset}\n\n\
         augstudy trained this model on {examples} and {added}, with the arm {arm}. {standing}\n\n{answer}\n\
         ## Expected score\n\n\
         {outlook}\n\n\
         ## Recipe\n\n| Setting | Value |\n| --- | --- |\n{settings}\n\
         `{recipe_file}` has the rest.{data}\n\n\
         ## Use\n\n{usage}\n",
        examples = counted(rows.sample.len(), "example"),
        added = counted(rows.added.len(), "added row"),
        answer = answer.collect::<String>(),
        outlook = choice.outlook(studied),
        settings = settings.collect::<String>(),
    )
}
