//! A stand-in for a service that Prometheus scrapes. It needs the feature `prometheus`.
//!
//! ```text
//! CORESET_DEBUG=report cargo run --release --example service -- 9464 60   # the port, and the seconds to run
//! ```

use audited::{audited, count, observe};
use std::time::{Duration, Instant};

#[audited]
fn permissions(user: u64) -> u64 {
    std::thread::sleep(Duration::from_millis(2));
    user % 4
}

/// Asks for the user's permissions twice.
#[audited(scope, name = "GET \"/orders\"")]
fn handle(request: u64) -> bool {
    observe!("basket_size", request % 9);
    permissions(request % 50) > 0 && permissions(request % 50) < 3
}

fn main() -> std::io::Result<()> {
    let argument =
        |index, default| std::env::args().nth(index).map_or(default, |word| word.parse().expect("a whole number"));
    println!("http://{}/metrics", audited::prometheus::serve(argument(1, 9464))?);
    let start = Instant::now();
    for request in (0..).take_while(|_| start.elapsed().as_secs() < argument(2, 60).into()) {
        count!(if handle(request) { "requests.allowed" } else { "requests.refused" });
    }
    Ok(())
}
