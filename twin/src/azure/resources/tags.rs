//! Azure's limits on a resource's tags.

use serde_json::Value;

use crate::azure::error::CloudError;
use crate::json::Lookup;

const MAX_TAGS: usize = 50;
const MAX_TAG_VALUE: usize = 256;

pub(crate) fn checked_tags(tags: &Value) -> Result<Value, CloudError> {
    if !tags.is_object() || tags.members().any(|(_, value)| !value.is_string()) {
        return Err(CloudError::new(
            400,
            "InvalidRequestContent",
            "'tags' must be a map of strings.",
        ));
    }
    let forbidden = ['<', '>', '%', '&', '\\', '?', '/'];
    let (code, message) = if tags.members().count() > MAX_TAGS {
        ("TooManyTags", format!("A resource can have at most {MAX_TAGS} tags."))
    } else if let Some((name, _)) = tags.members().find(|(name, _)| name.contains(forbidden)) {
        ("InvalidTagNameCharacters", format!("The tag name '{name}' has reserved characters."))
    } else if tags.members().any(|(_, value)| value.text().chars().count() > MAX_TAG_VALUE) {
        ("InvalidTagValueLength", format!("A tag's value can have {MAX_TAG_VALUE} characters."))
    } else {
        return Ok(tags.clone());
    };
    Err(CloudError::new(400, code, message))
}
