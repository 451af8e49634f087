//! How two types relate, for `check`, which has no values to go by.

use super::{Field, Type};
use crate::suggestion::suggest;

impl Type {
    /// Whether [`Type::coerce`] can succeed on some value of type `given`.
    pub(crate) fn may_accept(&self, given: &Type) -> bool {
        let (wanted, given) = (self.required(), given.required());
        match (wanted, given) {
            _ if wanted.is_open() || given.is_open() => true,
            (Self::List(wanted), Self::List(given)) | (Self::Map(wanted), Self::Map(given)) => {
                wanted.may_accept(given)
            }
            (Self::Record(wanted), Self::Record(present)) => {
                wanted.iter().all(|field| match given.entry(&field.name) {
                    Some(ty) => field.ty.may_accept(ty),
                    None => !field.required,
                }) && present.iter().all(|field| self.entry(&field.name).is_some())
            }
            (Self::Map(_) | Self::Record(_), Self::Map(_) | Self::Record(_)) => true,
            (_, Self::List(_) | Self::Map(_) | Self::Record(_)) => false,
            (Self::Float | Self::Amount, Self::Int) | (Self::Version, Self::Float) => true,
            (Self::Duration | Self::Version | Self::Amount | Self::Secret, text)
                if text.is_text() =>
            {
                true
            }
            _ => wanted.is_text() || wanted == given,
        }
    }

    /// The mistake and its advice, where `what` is of a type that this one does not accept.
    pub(crate) fn mismatch(&self, given: &Type, what: &str) -> (String, String) {
        let (expected, found) = (self.with_article(), given.with_article());
        match self.objection(given).filter(|_| expected == found) {
            Some(objection) => (format!("{what} is {found} of another shape"), objection),
            None => (format!("expected {expected}, but {what} is {found}"), String::new()),
        }
    }

    /// The first reason why [`Type::may_accept`] says no.
    fn objection(&self, given: &Type) -> Option<String> {
        match (self.required(), given.required()) {
            _ if self.may_accept(given) => None,
            (Self::List(wanted), Self::List(given)) | (Self::Map(wanted), Self::Map(given)) => {
                wanted.objection(given).map(|objection| format!("in its items, {objection}"))
            }
            (Self::Record(wanted), Self::Record(present)) => {
                let unknown = present.iter().find(|it| self.entry(&it.name).is_none());
                let unknown = unknown.map(|Field { name, .. }| {
                    format!(
                        "`{name}` is unknown: {}",
                        suggest(name, wanted.iter().map(|it| &it.name))
                    )
                });
                unknown.or(wanted.iter().find_map(|Field { name, ty, required, .. }| {
                    match given.entry(name) {
                        Some(given) => {
                            ty.objection(given).map(|it| format!("under `{name}`, {it}"))
                        }
                        None => required.then(|| format!("`{name}` is missing")),
                    }
                }))
            }
            _ => Some(format!("{} is not {}", given.with_article(), self.with_article())),
        }
    }

    /// What is known of a value that has this type or the other. A record may have the keys of both.
    pub(crate) fn or(&self, other: &Type) -> Type {
        match (self.required(), other.required()) {
            (a, b) if a == b => a.clone(),
            (Self::List(a), Self::List(b)) => Self::List(Box::new(a.or(b))),
            (Self::Map(a), Self::Map(b)) => Self::Map(Box::new(a.or(b))),
            (Self::Record(a), Self::Record(b)) => {
                let joined = a.iter().map(|field| match other.entry(&field.name) {
                    Some(ty) => Field { ty: field.ty.or(ty), ..field.clone() },
                    None => Field { required: false, ..field.clone() },
                });
                let further = b.iter().filter(|field| self.entry(&field.name).is_none());
                let further = further.map(|field| Field { required: false, ..field.clone() });
                Self::Record(joined.chain(further).collect())
            }
            _ => Self::Any,
        }
    }
}
