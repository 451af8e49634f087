//! Text files, in the encodings that editors and shells save them in.

/// Decodes UTF-8, or UTF-16 with a byte order mark, and drops the mark.
pub fn decode_text(bytes: &[u8]) -> Result<String, String> {
    match encoding_rs::UTF_8.decode(bytes) {
        (_, encoding, true) => Err(format!("it is not {} text; save it as UTF-8", encoding.name())),
        (text, ..) if text.contains('\0') => {
            Err("it has NUL characters, so it is not text; save it as UTF-8".to_owned())
        }
        (text, ..) => Ok(text.into_owned()),
    }
}
