//! The values that a cell's text may stand for: a number, yes or no, a list or an object.

use serde_json::Value;

use super::python;

/// A number as a spreadsheet may have saved it, with a decimal point or a decimal comma.
pub fn number(text: &str) -> Option<f64> {
    let text = text.trim();
    let parsed = text.parse().ok().or_else(|| text.contains(',').then(|| text.replacen(',', ".", 1).parse().ok())?);
    parsed.filter(|number: &f64| number.is_finite())
}

/// 1 or 0, true or false, yes or no.
pub fn flag(text: &str) -> Option<bool> {
    let is = |words: [&str; 2]| words.iter().any(|word| text.trim().eq_ignore_ascii_case(word));
    match number(text) {
        Some(value) => (value == 0.0 || value == 1.0).then_some(value == 1.0),
        None => (is(["true", "yes"]) || is(["false", "no"])).then(|| is(["true", "yes"])),
    }
}

/// A list or an object, written as JSON or as Python prints it.
pub fn structure(text: &str) -> Option<Value> {
    let text = text.trim();
    if !text.starts_with(['[', '{', '(']) && !text.starts_with("array(") {
        return None;
    }
    serde_json::from_str(text).ok().or_else(|| python::parse(text))
}

/// A string, a number or a truth value, as text.
pub fn scalar(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Number(_) | Value::Bool(_) => Some(value.to_string()),
        _ => None,
    }
}

/// The items of a list of scalars.
pub fn list(text: &str) -> Option<Vec<String>> {
    structure(text)?.as_array()?.iter().map(scalar).collect()
}
