use audited::audited;

#[audited(stgae = "load")]
fn misspelt() {}

#[audited(skip(loger))]
fn missing(_logger: u8, _row: u8) {}

#[audited(stage = 3)]
fn not_a_string() {}

#[audited(dims = 3)]
fn not_a_pair() {}

#[audited]
const fn constant() {}

#[audited]
struct NoFunction;

#[audited(name = "one")]
impl NoFunction {}

#[derive(audited::Fingerprint)]
struct Misspelt(#[fingerprint(skp)] u8);

fn main() {
    (misspelt(), missing(1, 2), not_a_string(), not_a_pair(), constant(), NoFunction);
}
