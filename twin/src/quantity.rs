//! Kubernetes' quantities.

/// Reads a quantity such as `1500m`, `2Gi` or `1e3`, in thousandths of its unit.
pub fn parse_quantity(text: &str) -> Option<u128> {
    const PREFIXES: [&str; 6] = ["K", "M", "G", "T", "P", "E"];
    let number = text.trim_end_matches(|letter: char| letter.is_ascii_alphabetic());
    let power = |prefix: &str| Some(PREFIXES.iter().position(|it| *it == prefix)? as i32 + 1);
    let thousandths = match &text[number.len()..] {
        "n" => 1e-6,
        "u" => 1e-3,
        "m" => 1.0,
        "" => 1e3,
        "k" => 1e6,
        "K" => return None,
        unit => match unit.strip_suffix('i') {
            Some(binary) => 1e3 * 1024_f64.powi(power(binary)?),
            None => 1e3 * 1e3_f64.powi(power(unit)?),
        },
    };
    let number = number.parse::<f64>().ok().filter(|number| *number >= 0.0)?;
    Some((number * thousandths).round().min(1e24) as u128)
}
