//! The message that asks for a row: a built-in prompt, or a user's minijinja template.

use minijinja::value::Serde;
use minijinja::{AutoEscape, Environment, UndefinedBehavior};
use serde_json::json;

use crate::data::Example;
use crate::options::MethodSettings;
use crate::system::disk;
use crate::system::error::{Error, Result};
use crate::text::encoding;

// Each prompt has its instructions first, so that a model computes them once for all the examples.
const PARAPHRASE: &str = "\
Paraphrase the text below. Keep its meaning and its language, and change its wording. Reply with the paraphrase alone.

Text: {{ text_b or text }}";

const GENERATE: &str = "\
{% if text_b %}Below is a pair of texts from a dataset. Write a new second text that has the same relation to the first.\
{% else %}Below is a text from a dataset. Write a new text that belongs in that dataset\
{% if label %} and has the same label{% endif %}, but says something else.{% endif %} \
Keep the language, the style and the length. Reply with the new text alone.

{% if label %}Label: {{ label }}
{% endif %}{% if text_b %}First text: {{ text }}
Second text: {{ text_b }}{% else %}Text: {{ text }}{% endif %}";

pub struct Template {
    environment: Environment<'static>,
    /// The built-in prompt's name, or the file's path.
    name: String,
    pub source: String,
}

impl Template {
    pub fn new(settings: &MethodSettings) -> Result<Self> {
        let (name, source) = match (settings.built_in_prompt(), &settings.prompt) {
            (None, Some(path)) => {
                let bytes = disk::read(path)
                    .map_err(|error| error.help("set `prompt` to paraphrase, generate or the path of a template"))?;
                let (text, _) = encoding::decode(bytes, None).map_err(|error| error.at(path.display()))?;
                (path.display().to_string(), text.replace("\r\n", "\n"))
            }
            (Some("generate"), _) => ("generate".into(), GENERATE.into()),
            _ => ("paraphrase".into(), PARAPHRASE.into()),
        };
        let mut environment = Environment::new();
        environment.set_undefined_behavior(UndefinedBehavior::Strict);
        environment.set_auto_escape_callback(|_| AutoEscape::None);
        environment.add_template_owned(name.clone(), source.clone()).map_err(|error| broken(&error))?;
        let variables = environment.get_template(&name).map_err(|error| broken(&error))?.undeclared_variables(false);
        if !["text", "text_b", "label"].iter().any(|variable| variables.contains(*variable)) {
            return Err(Error::input(format!("the prompt {name} says nothing about the example"))
                .help("write {{ text }} or {{ label }} in it, with two braces on each side"));
        }
        Ok(Self { environment, name, source })
    }

    pub fn render(&self, example: &Example, classes: &[String]) -> Result<String> {
        let variables = json!({"text": example.text, "text_b": example.text_b.as_deref().unwrap_or_default(),
            "label": example.label.spelt(classes), "labels": classes});
        let template = self.environment.get_template(&self.name);
        template.and_then(|template| template.render(Serde(&variables))).map_err(|error| broken(&error))
    }
}

/// minijinja's message names the file and the line.
fn broken(error: &minijinja::Error) -> Error {
    Error::input(format!("the prompt cannot be used: {error}"))
        .help("fix the template; its variables are text, text_b, label and labels")
}
