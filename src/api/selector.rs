//! Label and field selectors, from their text form.

use std::cmp::Ordering;
use std::collections::BTreeSet;

use kube::core::{Expression, SelectorExt};

use super::rows::Row;
use crate::kinds::{Map, syntax};
use crate::text::quoted;

const MAX_BYTES: usize = 8192;

struct FieldTerm<R> {
    value_of: fn(&R) -> String,
    wanted: String,
    is_negated: bool,
}

#[derive(Clone)]
enum LabelTerm {
    Plain(Expression),
    /// `key>number` or `key<number`.
    Ordered {
        key: String,
        order: Ordering,
        number: i64,
    },
}

impl LabelTerm {
    fn matches(&self, labels: &Map) -> bool {
        match self {
            Self::Plain(expression) => expression.matches(labels),
            Self::Ordered { key, order, number } => labels
                .get(key)
                .and_then(|value| value.parse::<i64>().ok())
                .is_some_and(|value| value.cmp(number) == *order),
        }
    }
}

/// A label selector, as kubectl's `-l` takes it. The default matches everything.
#[derive(Clone, Default)]
pub struct LabelSelector(Vec<LabelTerm>);

impl LabelSelector {
    pub fn parse(text: &str) -> Result<Self, String> {
        terms(text, Sets::Allowed)?.into_iter().map(label_term).collect::<Result<_, _>>().map(Self)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn matches(&self, labels: &Map) -> bool {
        self.0.iter().all(|term| term.matches(labels))
    }
}

pub struct Selector<R> {
    labels: LabelSelector,
    fields: Vec<FieldTerm<R>>,
}

impl<R: Row> Selector<R> {
    pub fn parse(labels: &str, fields: &str) -> Result<Self, String> {
        let labels = LabelSelector::parse(labels);
        let fields = terms(fields, Sets::NotAllowed)
            .and_then(|terms| terms.into_iter().filter(|term| !term.is_empty()).map(field_term).collect());
        Ok(Self {
            labels: labels.map_err(|problem| format!("labelSelector: {problem}"))?,
            fields: fields.map_err(|problem| format!("fieldSelector: {problem}"))?,
        })
    }

    pub fn matches(&self, row: &R) -> bool {
        self.labels.matches(&row.meta().label_map())
            && self.fields.iter().all(|term| ((term.value_of)(row) == term.wanted) != term.is_negated)
    }
}

#[derive(PartialEq)]
enum Sets {
    Allowed,
    NotAllowed,
}

/// Splits at the commas that are neither escaped nor inside a set.
fn terms(text: &str, sets: Sets) -> Result<Vec<&str>, String> {
    if text.len() > MAX_BYTES {
        return Err(format!("it is over {MAX_BYTES} bytes"));
    }
    if text.trim().is_empty() {
        return Ok(Vec::new());
    }
    let mut terms = Vec::new();
    let mut start = 0;
    let mut is_in_set = false;
    let mut is_escaped = false;
    for (position, character) in text.char_indices() {
        match character {
            _ if is_escaped => is_escaped = false,
            '\\' => is_escaped = true,
            '(' => is_in_set = sets == Sets::Allowed,
            ')' => is_in_set = false,
            ',' if !is_in_set => {
                terms.push(&text[start..position]);
                start = position + 1;
            }
            _ => {}
        }
    }
    terms.push(&text[start..]);
    Ok(terms)
}

/// The two sides of `=`, `==` or `!=`, and whether the sign was `!=`.
fn comparison(term: &str) -> Option<(&str, &str, bool)> {
    let (left, right) = term.split_once('=')?;
    Some(match left.strip_suffix('!') {
        Some(left) => (left.trim(), right, true),
        None => (left.trim(), right.strip_prefix('=').unwrap_or(right), false),
    })
}

fn label_term(term: &str) -> Result<LabelTerm, String> {
    let Some((key, number)) = term.split_once(['>', '<']) else { return expression(term).map(LabelTerm::Plain) };
    let order = if term.contains('>') { Ordering::Greater } else { Ordering::Less };
    let (key, number) = (key.trim(), number.trim());
    match number.parse() {
        Ok(parsed) if syntax::is_label_key(key) && syntax::is_label_value(number) => {
            Ok(LabelTerm::Ordered { key: key.into(), order, number: parsed })
        }
        _ => Err(format!("{} needs a label key before its sign, and a whole number after it", quoted(term))),
    }
}

fn expression(term: &str) -> Result<Expression, String> {
    let checked = |text: &str, is_valid: fn(&str) -> bool, what: &str| {
        let text = text.trim();
        if is_valid(text) {
            Ok(text.to_owned())
        } else {
            Err(format!("{} in {} is not a label {what}", quoted(text), quoted(term)))
        }
    };
    let key = |text| checked(text, syntax::is_label_key, "key");
    let value = |text| checked(text, syntax::is_label_value, "value");
    if let Some((head, set)) = term.trim_end().strip_suffix(')').and_then(|term| term.split_once('(')) {
        let values = set.split(',').map(value).collect::<Result<BTreeSet<_>, _>>()?;
        return match head.split_whitespace().collect::<Vec<_>>()[..] {
            [name, "in"] => Ok(Expression::In(key(name)?, values)),
            [name, "notin"] => Ok(Expression::NotIn(key(name)?, values)),
            _ => Err(format!("{} needs a key, then in or notin, before its set", quoted(term))),
        };
    }
    Ok(match (comparison(term), term.trim_start().strip_prefix('!')) {
        (Some((left, right, false)), _) => Expression::Equal(key(left)?, value(right)?),
        (Some((left, right, true)), _) => Expression::NotEqual(key(left)?, value(right)?),
        (None, Some(name)) => Expression::DoesNotExist(key(name)?),
        (None, None) if term.trim().is_empty() => return Err("a comma has nothing on one side".into()),
        (None, None) => Expression::Exists(
            key(term).map_err(|_| format!("{} is not like KEY, KEY=VALUE or KEY in (A,B)", quoted(term)))?,
        ),
    })
}

fn field_term<R: Row>(term: &str) -> Result<FieldTerm<R>, String> {
    let (path, escaped, is_negated) = comparison(term).ok_or_else(|| format!("{} needs =, == or !=", quoted(term)))?;
    let Some(&(_, value_of)) = R::FIELDS.iter().find(|(known, _)| *known == path) else {
        let known: Vec<_> = R::FIELDS.iter().map(|&(path, _)| path).collect();
        return Err(format!("field {} is not one of {}", quoted(path), known.join(", ")));
    };
    let wanted = unescaped(escaped).ok_or_else(|| format!("{} ends in a backslash", quoted(term)))?;
    Ok(FieldTerm { value_of, wanted, is_negated })
}

/// Removes the backslash escapes. `None` if the last backslash has nothing after it.
fn unescaped(escaped: &str) -> Option<String> {
    let mut text = String::new();
    let mut characters = escaped.chars();
    while let Some(character) = characters.next() {
        text.push(if character == '\\' { characters.next()? } else { character });
    }
    Some(text)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::credentials::listing::{Credential, CredentialSpec};
    use crate::kinds::Meta;

    fn selects(labels: &str, fields: &str) -> Result<bool, String> {
        let spec = CredentialSpec { kind: "FleetAgent", cluster: "a,b".into(), holder: String::new() };
        let mut row = Credential::new("row", &Meta::default(), spec, Default::default());
        row.metadata = row.metadata.labelled("tier", "edge").labelled("floor", "10");
        Selector::parse(labels, fields).map(|selector| selector.matches(&row))
    }

    #[test]
    fn selectors_read_as_in_kubernetes() {
        for (labels, fields, expected) in [
            ("", "", true),
            ("tier=edge", "", true),
            (" tier == edge , !gone", "", true),
            ("tier!=edge", "", false),
            ("gone!=edge", "", true),
            ("tier in (core, edge),tier", "", true),
            ("tier notin (core,edge)", "", false),
            ("tier=", "", false),
            ("floor>9, floor < 11", "", true),
            ("floor>10", "", false),
            ("tier>0", "", false),
            ("", ",spec.holder!=(,,spec.kind=FleetAgent,", true),
            ("", "spec.kind=FleetAgent,status.health!=Healthy", true),
            ("", r"spec.cluster==a\,b", true),
            ("", "spec.holder=", true),
            ("tier", "metadata.name=other", false),
        ] {
            assert_eq!(selects(labels, fields), Ok(expected), "{labels:?} {fields:?}");
        }
    }

    #[test]
    fn a_bad_selector_names_its_parameter_and_fault() {
        for (labels, fields, expected) in [
            ("a b", "", "labelSelector: \"a b\" is not like KEY, KEY=VALUE or KEY in (A,B)"),
            ("a,,b", "", "a comma has nothing on one side"),
            ("a in (b", "", "KEY in (A,B)"),
            ("a b=c", "", "is not a label key"),
            ("a within (b)", "", "in or notin"),
            ("a>b", "", "a whole number"),
            ("a=b=c", "", "is not a label value"),
            (&"a,".repeat(5000), "", "over 8192 bytes"),
            ("", "spec.secret=x", "fieldSelector: field \"spec.secret\" is not one of metadata.name"),
            ("", "spec.kind", "needs =, == or !="),
            ("", r"spec.kind=\", "ends in a backslash"),
        ] {
            let problem = selects(labels, fields).unwrap_err();
            assert!(problem.contains(expected), "{problem}");
        }
    }
}
