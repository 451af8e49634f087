//! Lists, a page at a time.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::Request;
use crate::exchange::Reply;

impl Request<'_> {
    /// The page after the `$skiptoken`, which is a key, so that deletions skip nothing.
    pub(super) fn page<T>(&self, all: &BTreeMap<String, T>, view: impl Fn(&T) -> Value) -> Reply {
        self.page_of(all, |_| true, view)
    }

    pub(super) fn page_of<T>(
        &self,
        all: &BTreeMap<String, T>,
        shown: impl Fn(&T) -> bool,
        view: impl Fn(&T) -> Value,
    ) -> Reply {
        let after = self.call.query("$skiptoken").unwrap_or_default();
        let mut rest = all.iter().filter(|(key, item)| key.as_str() > after && shown(item));
        let page: Vec<_> = rest.by_ref().take(self.azure.description.page_size.max(1)).collect();
        let mut body = json!({});
        body["value"] = page.iter().map(|(_, item)| view(item)).collect();
        if let (Some((last, _)), Some(_)) = (page.last(), rest.next()) {
            let query = url::form_urlencoded::Serializer::new(String::new())
                .extend_pairs(
                    ["api-version", "$filter", "$expand"]
                        .into_iter()
                        .filter_map(|name| Some((name, self.call.query(name)?))),
                )
                .append_pair("$skiptoken", last)
                .finish();
            body["nextLink"] = json!(format!("{}{}?{query}", self.call.origin, self.call.path));
        }
        Reply::json(200, &body)
    }
}
