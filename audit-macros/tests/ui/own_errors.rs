use audited::audited;

#[audited]
fn wrong_tail(n: u8) -> u8 {
    n == 1
}

#[audited]
fn wrong_return(n: u8) -> u8 {
    if n == 0 {
        return "none";
    }
    n
}

#[audited]
async fn wrong_async(n: u8) -> u8 {
    n == 1
}

#[audited]
fn half_typed(text: &str) -> usize {
    text.
}

fn main() {}
