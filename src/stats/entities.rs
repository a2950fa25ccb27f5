//! The entities that a sentence's tags mark, by the rules of the CoNLL script and of seqeval's default mode.

use std::ops::Range;

/// The type of the entities that the tags `B` and `I` mark where they name none.
const UNTYPED: &str = "entity";

/// Where a word stands in an entity.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Position {
    Begin,
    Inside,
    End,
    Single,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Entity<'a> {
    /// Its type, such as `LOC`.
    pub kind: &'a str,
    pub words: Range<usize>,
}

/// The position and the type that a tag such as `B-LOC` gives. `None` for `O`, and for a tag of any other form.
/// BILOU and BMES have letters of their own for the positions of BIOES.
pub fn parse(tag: &str) -> Option<(Position, &str)> {
    let (letter, kind) = if tag == "B" || tag == "I" { (tag, UNTYPED) } else { tag.split_once('-')? };
    let position = match letter {
        "B" => Position::Begin,
        "I" | "M" => Position::Inside,
        "E" | "L" => Position::End,
        "S" | "U" => Position::Single,
        _ => return None,
    };
    (!kind.is_empty()).then_some((position, kind))
}

/// Whether `tags` mark entities: some are `O`, and most of the others have a position.
pub fn are_entity_tags<'a>(tags: impl Iterator<Item = &'a str>) -> bool {
    let (mut outside, mut positioned, mut others) = (0, 0, 0);
    for tag in tags.filter(|tag| !tag.is_empty()) {
        *match tag {
            "O" => &mut outside,
            _ if parse(tag).is_some() => &mut positioned,
            _ => &mut others,
        } += 1;
    }
    outside > 0 && positioned > 4 * others
}

/// Whether the `names` of a dataset's tags, which are either plain or BIO, are BIO.
pub fn are_bio(names: &[String]) -> bool {
    names.iter().any(|tag| tag.starts_with("B-"))
}

/// An entity goes on while the next word's tag is `I` or `E` of its type, and the last was not `E` or `S`. Any other
/// tag with a position starts a new entity, so IOB1, BIO and BIOES are all read, and no sequence is invalid.
pub fn entities<'a>(tags: impl IntoIterator<Item = Option<(Position, &'a str)>>) -> Vec<Entity<'a>> {
    let (mut found, mut is_open) = (Vec::<Entity<'a>>::new(), false);
    for (word, tag) in tags.into_iter().enumerate() {
        match (tag, found.last_mut()) {
            (Some((Position::Inside | Position::End, kind)), Some(last)) if is_open && last.kind == kind => {
                last.words.end += 1
            }
            (Some((_, kind)), _) => found.push(Entity { kind, words: word..word + 1 }),
            (None, _) => {}
        }
        is_open = matches!(tag, Some((Position::Begin | Position::Inside, _)));
    }
    found
}

/// The BIO tags of a sentence with so many `words` and these `entities`.
pub fn bio(words: usize, entities: &[Entity<'_>]) -> Vec<String> {
    let mut tags = vec!["O".to_owned(); words];
    for Entity { kind, words } in entities {
        words.clone().for_each(|word| tags[word] = format!("{}-{kind}", if word == words.start { "B" } else { "I" }));
    }
    tags
}
