//! A batch of linear systems, of which one takes far longer than the rest. Why, and how often do we
//! have to retry?
//!
//! ```text
//! CORESET_DEBUG=report cargo run --release --example batch_solver
//! ```
//!
//! The outlier is planted: system 137 is barely diagonally dominant, so it converges slowly. The
//! store that the systems come from is made up, and fails now and then.

use audited::{audited, count, observe, section, task};
use std::time::Duration;

const SIZE: usize = 200;
const ILL_CONDITIONED: u64 = 137;

#[derive(Debug)]
enum StoreError {
    Busy,
    TimedOut,
}

/// Gives the system's diagonal weight.
#[audited(skip(attempt))]
fn fetch(id: u64, attempt: u64) -> Result<f64, StoreError> {
    match (id * 7 + attempt * attempt) % 23 {
        0 => {
            std::thread::sleep(Duration::from_millis(1));
            Err(StoreError::TimedOut)
        }
        1..=3 => Err(StoreError::Busy),
        _ => Ok(if id == ILL_CONDITIONED { 1.005 } else { 1.5 + id as f64 / 1000.0 }),
    }
}

#[audited(opaque(return))]
fn assemble(id: u64, weight: f64) -> Vec<Vec<f64>> {
    let row = |row: usize| {
        let mut cells: Vec<_> =
            (0..SIZE).map(|col| if col == row { 0.0 } else { 1.0 + ((row * col + id as usize) % 7) as f64 }).collect();
        cells[row] = cells.iter().sum::<f64>() * weight;
        cells
    };
    (0..SIZE).map(row).collect()
}

/// Jacobi's method, for a right-hand side of ones.
fn iterate(matrix: &[Vec<f64>]) -> Vec<f64> {
    let mut solution = vec![0.0; SIZE];
    for round in 1.. {
        let residuals: Vec<_> =
            matrix.iter().map(|row| 1.0 - row.iter().zip(&solution).map(|(a, x)| a * x).sum::<f64>()).collect();
        if residuals.iter().all(|residual| residual.abs() < 1e-9) {
            observe!("iterations", round);
            break;
        }
        (0..SIZE).for_each(|row| solution[row] += residuals[row] / matrix[row][row]);
    }
    solution
}

fn main() {
    let mut total = 0.0;
    for id in 0..200 {
        let _t = task!(id);
        let attempt = |attempt| {
            fetch(id, attempt).inspect_err(|error| count!(format!("fetch.errors.{error:?}").to_lowercase())).ok()
        };
        let weight = (0..).find_map(attempt).expect("the store answers in the end");
        count!("fetch.ok");
        let _s = section!("solve");
        let matrix = assemble(id, weight);
        let _s = section!("iterate");
        total += iterate(&matrix).iter().sum::<f64>();
    }
    println!("sum of all solutions: {total:.6}");
}
