//! The YAML of `.ze_info`, as a tree.
//!
//! The tree is built here from the parser's events, because its own loader copies what an alias
//! names and has no limit on depth. Intel's compiler writes no aliases.

use std::borrow::Cow;
use std::str::FromStr;

use saphyr_parser::{Event, Parser};

use super::damaged;
use crate::Result;

/// Deeper than the format goes, and too shallow to overflow a small thread's stack when dropped.
const DEPTH_LIMIT: usize = 16;

pub(super) enum Node<'a> {
    Scalar(Cow<'a, str>),
    List(Vec<Self>),
    /// Keys and values by turns.
    Map(Vec<Self>),
}

/// The first document in `text`.
pub(super) fn parse(text: &str) -> Result<Node<'_>> {
    let unreadable = |cause: &dyn std::fmt::Display| damaged(format!("in its .ze_info, {cause}"));
    let mut open = Vec::new();
    for event in Parser::new_from_str(text) {
        let complete = match event.map_err(|cause| unreadable(&cause))?.0 {
            Event::SequenceStart(..) | Event::MappingStart(..) if open.len() == DEPTH_LIMIT => {
                return Err(unreadable(&"the nesting is too deep"));
            }
            Event::SequenceStart(..) | Event::MappingStart(..) => {
                open.push(Vec::new());
                continue;
            }
            Event::SequenceEnd => Node::List(open.pop().unwrap_or_default()),
            Event::MappingEnd => Node::Map(open.pop().unwrap_or_default()),
            Event::Scalar(text, ..) => Node::Scalar(text),
            Event::Alias(_) => return Err(unreadable(&"there is an alias")),
            _ => continue,
        };
        match open.last_mut() {
            Some(parent) => parent.push(complete),
            None if matches!(complete, Node::Map(_)) => return Ok(complete),
            None => break,
        }
    }
    Err(unreadable(&"there is no mapping"))
}

impl Node<'_> {
    pub(super) fn get(&self, key: &str) -> Option<&Self> {
        let Self::Map(entries) = self else { return None };
        let [_, value] = entries.as_chunks().0.iter().find(|[it, _]| it.as_text() == Some(key))?;
        Some(value)
    }

    /// The items under `key`. The compiler leaves out an empty list.
    pub(super) fn list(&self, key: &str) -> &[Self] {
        match self.get(key) {
            Some(Self::List(items)) => items,
            _ => &[],
        }
    }

    pub(super) fn text(&self, key: &str) -> Option<&str> {
        self.get(key)?.as_text()
    }

    pub(super) fn required_text(&self, key: &str) -> Result<&str> {
        self.text(key).ok_or_else(|| damaged(format!("an entry in its .ze_info has no {key}")))
    }

    pub(super) fn number<T: FromStr>(&self, key: &str) -> Result<Option<T>> {
        self.get(key).map(|value| value.as_number(key)).transpose()
    }

    pub(super) fn numbers<T: FromStr>(&self, key: &str) -> Result<Vec<T>> {
        self.list(key).iter().map(|item| item.as_number(key)).collect()
    }

    fn as_text(&self) -> Option<&str> {
        if let Self::Scalar(text) = self { Some(text) } else { None }
    }

    fn as_number<T: FromStr>(&self, key: &str) -> Result<T> {
        let number = self.as_text().and_then(|text| text.parse().ok());
        number.ok_or_else(|| damaged(format!("its .ze_info has an impossible {key}")))
    }
}
