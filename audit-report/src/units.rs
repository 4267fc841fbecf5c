//! Numbers as people read them.

pub fn seconds(nanos: u64) -> f64 {
    nanos as f64 / 1e9
}

pub fn hex(fingerprint: u64) -> String {
    format!("{fingerprint:016x}")
}

/// Three significant digits, or the whole number if that has more.
pub fn digits(value: f64) -> String {
    match value.abs() {
        0.0 => "0".to_owned(),
        size if size >= 1e15 => format!("{value:.2e}"),
        size if size >= 99.95 => format!("{value:.0}"),
        size if size >= 9.995 => format!("{value:.1}"),
        size if size >= 0.9995 => format!("{value:.2}"),
        size if size >= 1e-3 => format!("{value:.*}", (2.0 - size.log10().floor()) as usize),
        _ => format!("{value:.2e}"),
    }
}

pub fn duration(seconds: f64) -> String {
    match seconds.abs() {
        size if size >= 0.9995 => format!("{} s", digits(seconds)),
        size if size >= 0.9995e-3 => format!("{} ms", digits(seconds * 1e3)),
        size if size >= 0.9995e-6 => format!("{} µs", digits(seconds * 1e6)),
        _ => format!("{:.0} ns", seconds * 1e9),
    }
}

pub fn count(number: u64) -> String {
    let text = number.to_string();
    let groups: Vec<_> = text.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).collect();
    groups.join(",")
}

pub fn bytes(number: u64) -> String {
    let unit = ["kB", "MB", "GB", "TB"]
        .into_iter()
        .zip([1e3, 1e6, 1e9, 1e12])
        .rfind(|(_, size)| number as f64 >= size * 0.9995);
    unit.map_or(format!("{number} B"), |(name, size)| format!("{} {name}", digits(number as f64 / size)))
}

/// `1 call`, `2,000 calls`.
pub fn counted(number: u64, noun: &str) -> String {
    format!("{} {noun}{}", count(number), if number == 1 { "" } else { "s" })
}

pub fn percent(share: f64) -> String {
    if share > 0.0 && share < 0.0995 { format!("{:.1}%", share * 100.0) } else { format!("{:.0}%", share * 100.0) }
}

/// `part / whole`, or 0 of nothing.
pub fn ratio(part: f64, whole: f64) -> f64 {
    if whole > 0.0 { part / whole } else { 0.0 }
}

/// `a, b, c and 4 more`.
pub fn listed(items: &[impl AsRef<str>], most: usize) -> String {
    let shown: Vec<_> = items.iter().take(most).map(AsRef::as_ref).collect();
    let more = items.len() - shown.len();
    shown.join(", ") + &if more > 0 { format!(" and {more} more") } else { String::new() }
}

/// The end of a path: `Forest::fit` for a method, `train` for a function.
pub fn short(name: &str) -> &str {
    let path = name.split(" (").next().unwrap_or(name);
    let mut starts = path.rmatch_indices("::").map(|(at, _)| at + 2);
    let (Some(last), owner) = (starts.next(), starts.next().unwrap_or(0)) else { return name };
    match path[owner..].chars().next() {
        _ if name.contains('<') => name,
        Some(first) if first.is_uppercase() || owner == 0 && is_primitive(&path[..last - 2]) => &name[owner..],
        _ => &name[last..],
    }
}

fn is_primitive(name: &str) -> bool {
    name.starts_with(['&', '[', '('])
        || ["str", "bool", "char"].contains(&name)
        || name.strip_prefix(['u', 'i', 'f']).is_some_and(|bits| bits == "size" || bits.parse::<u8>().is_ok())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_keep_three_digits() {
        let shown = [2.1234, 0.09996, 0.000_012_34, 4e-9, 1234.5].map(duration);
        assert_eq!(shown, ["2.12 s", "100 ms", "12.3 µs", "4 ns", "1234 s"]);
        assert_eq!([0.5, -0.01234].map(digits), ["0.500", "-0.0123"]);
        assert_eq!(count(1_234_567), "1,234,567");
    }

    #[test]
    fn a_short_name_keeps_its_type() {
        let shown = ["app::model::Forest::fit", "app::model::train", "f32::write", "load"].map(short);
        assert_eq!(shown, ["Forest::fit", "train", "f32::write", "load"]);
    }
}
