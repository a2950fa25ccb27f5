//! Lists and dictionaries as Python and NumPy print them, which is how pandas and `datasets` write them to CSV:
//! `['a', 'b']`, `[0 1 2]`, or `{'text': array(['a'], dtype=object)}`.

use serde_json::{Map, Value};

const DEPTH_LIMIT: usize = 32;

/// `None` unless all of `text` is one value.
pub fn parse(text: &str) -> Option<Value> {
    let mut parser = Parser { rest: text };
    parser.value(0).filter(|_| parser.rest.trim().is_empty())
}

struct Parser<'a> {
    rest: &'a str,
}

impl<'a> Parser<'a> {
    /// Moves past `mark`, if that comes next.
    fn eat(&mut self, mark: char) -> bool {
        self.rest = self.rest.trim_start();
        self.rest.strip_prefix(mark).map(|rest| self.rest = rest).is_some()
    }

    fn take(&mut self, length: usize) -> Option<&'a str> {
        let taken;
        (taken, self.rest) = self.rest.split_at_checked(length)?;
        Some(taken)
    }

    fn value(&mut self, depth: usize) -> Option<Value> {
        if depth > DEPTH_LIMIT {
            return None;
        }
        if let Some((_, close)) = [('[', ']'), ('(', ')'), ('{', '}')].into_iter().find(|(open, _)| self.eat(*open)) {
            return self.collection(close, depth);
        }
        if let Some(quote) = ['\'', '"'].into_iter().find(|quote| self.eat(*quote)) {
            return self.string(quote).map(Value::String);
        }
        let length = self.rest.find(|c: char| !c.is_ascii_alphanumeric() && !"._+-".contains(c));
        match self.take(length.unwrap_or(self.rest.len()))? {
            "None" => Some(Value::Null),
            "True" | "np.True_" => Some(true.into()),
            "False" | "np.False_" => Some(false.into()),
            // `array([1], dtype=int32)` and `np.int64(1)` stand for their first argument.
            name if name == "array" || name.starts_with("np.") => {
                let value = self.eat('(').then(|| self.value(depth + 1))??;
                self.take(self.rest.find(')')? + 1).map(|_| value)
            }
            // NumPy leaves out the zero of `1.0`.
            digits => digits.strip_suffix('.').unwrap_or(digits).parse().ok().map(Value::Number),
        }
    }

    /// A list, tuple, set or dictionary. NumPy puts no commas between items.
    fn collection(&mut self, close: char, depth: usize) -> Option<Value> {
        let (mut items, mut entries, mut has_comma) = (Vec::new(), Map::new(), false);
        while !self.eat(close) {
            let item = self.value(depth + 1)?;
            if close == '}' && self.eat(':') {
                let key = item.as_str().map_or_else(|| item.to_string(), str::to_owned);
                entries.insert(key, self.value(depth + 1)?);
            } else {
                items.push(item);
            }
            has_comma |= self.eat(',');
        }
        match (items.is_empty(), entries.is_empty()) {
            (false, false) => None,
            (true, _) if close == '}' => Some(entries.into()),
            // `(1)` is no tuple, and may well be a label.
            _ => (close != ')' || has_comma).then(|| items.into()),
        }
    }

    /// The rest of a string, after its opening `quote`.
    fn string(&mut self, quote: char) -> Option<String> {
        let mut text = String::new();
        loop {
            text.push_str(self.take(self.rest.find([quote, '\\'])?)?);
            if self.take(1)? != "\\" {
                return Some(text);
            }
            let escape = self.take(1)?;
            let mut code = |digits| char::from_u32(u32::from_str_radix(self.take(digits)?, 16).ok()?);
            text.push(match escape {
                "n" => '\n',
                "r" => '\r',
                "t" => '\t',
                "x" => code(2)?,
                "u" => code(4)?,
                "U" => code(8)?,
                other => other.chars().next()?,
            });
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn printed_values_are_read_and_other_texts_are_not() {
        for (printed, value) in [
            (r#"["It's" 'a\xa0\'b\'\n']"#, json!(["It's", "a\u{a0}'b'\n"])),
            ("[0. 1.\n -2.5]", json!([0, 1, -2.5])),
            (
                "{'a': array([3], dtype=int32), 1: (np.str_('b'), None, True)}",
                json!({"a": [3], "1": ["b", null, true]}),
            ),
            ("{'a'}", json!(["a"])),
        ] {
            assert_eq!(parse(printed), Some(value));
        }
        for other in ["[deleted]", "(1)", "[0 1 ... 2]", "['a'] b", "['a", &"[".repeat(100_000)] {
            assert_eq!(parse(other), None);
        }
    }
}
