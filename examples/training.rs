//! Model selection on real data, with the mistakes that such code grows.
//!
//! ```text
//! CORESET_DEBUG=1 cargo run --release --example training
//! CORESET_DEBUG=1 cargo run --release --example training -- --fixed
//! ```
//!
//! The data is the red wine quality set that `linfa-datasets` ships: P. Cortez, A. Cerdeira,
//! F. Almeida, T. Matos and J. Reis, "Modeling wine preferences by data mining from physicochemical
//! properties", Decision Support Systems 47(4), 2009. Arrays are compared by content, which takes
//! the `ndarray` feature.

use audited::{audited, checkpoint, section};
use linfa::prelude::*;
use linfa_elasticnet::ElasticNet;
use ndarray::{Array1, Array2, Axis, s};

const FOLDS: usize = 5;
const SELECTED: usize = 40;

type Table = Array2<f64>;
type Column = Array1<f64>;

fn fit(features: &Table, target: &Column) -> ElasticNet<f64> {
    let params = ElasticNet::params().penalty(0.005).l1_ratio(0.5).max_iterations(400).tolerance(1e-7);
    params.fit(&Dataset::new(features.clone(), target.clone())).expect("the parameters are valid")
}

fn mean_squared_error(predicted: &Column, target: &Column) -> f64 {
    (predicted - target).pow2().sum() / target.len() as f64
}

/// The measurements and all their products of two and three, each scaled to unit variance.
#[audited]
fn build_panel(measurements: &Table) -> Table {
    let standard =
        |table: &Table| (table - table.mean_axis(Axis(0)).expect("there are rows")) / table.std_axis(Axis(0), 0.0);
    let base = standard(measurements);
    let mut columns: Vec<Column> = base.columns().into_iter().map(|column| column.to_owned()).collect();
    for a in 0..base.ncols() {
        for b in a..base.ncols() {
            let pair = &base.column(a) * &base.column(b);
            columns.extend((b..base.ncols()).map(|c| &pair * &base.column(c)));
            columns.push(pair);
        }
    }
    let views: Vec<_> = columns.iter().map(Column::view).collect();
    standard(&ndarray::stack(Axis(1), &views).expect("the columns are of one length"))
}

/// How much each column of the panel tells of the target.
#[audited]
fn importance(panel: &Table, target: &Column) -> Column {
    fit(panel, target).hyperplane().abs()
}

fn strongest(importance: &Column) -> Vec<usize> {
    let mut columns: Vec<_> = (0..importance.len()).collect();
    columns.sort_by(|&a, &b| importance[b].total_cmp(&importance[a]));
    columns.truncate(SELECTED);
    columns
}

/// The share of all importance that its strongest column has. Near 1, the target has leaked.
fn concentration(importance: &Column) -> f64 {
    importance.fold(0.0, |most, &weight| weight.max(most)) / importance.sum()
}

#[audited]
fn score_fold(train: &Table, train_target: &Column, test: &Table, test_target: &Column) -> f64 {
    mean_squared_error(&fit(train, train_target).predict(test), test_target)
}

#[audited(stage = "validation")]
fn cross_validate(features: &Table, target: &Column) -> f64 {
    // Every fold has the same shape, and none is a repeat.
    let rows = features.nrows() / FOLDS * FOLDS;
    let score = |fold| {
        let (test, train): (Vec<_>, Vec<_>) = (0..rows).partition(|row| row % FOLDS == fold);
        let part = |rows: &[usize]| (features.select(Axis(0), rows), target.select(Axis(0), rows));
        let ((train, train_target), (test, test_target)) = (part(&train), part(&test));
        score_fold(&train, &train_target, &test, &test_target)
    };
    (0..FOLDS).map(score).sum::<f64>() / FOLDS as f64
}

fn error_when_permuted(model: &ElasticNet<f64>, features: &Table, target: &Column, column: usize) -> f64 {
    let mut permuted = features.clone();
    permuted.column_mut(column).assign(&features.slice(s![..;-1, column]));
    mean_squared_error(&model.predict(&permuted), target)
}

struct Outcome {
    selected: Vec<usize>,
    signal_by_target: [f64; 2],
    concentration: f64,
    error: f64,
    permuted_errors: Vec<f64>,
}

/// Each stage was written on its own, and fetches what it needs.
mod as_grown {
    use super::*;

    #[audited(stage = "feature_selection")]
    fn select_features(measurements: &Table, quality: &Column) -> (Vec<usize>, Table) {
        let panel = build_panel(measurements);
        let selected = strongest(&importance(&panel, quality));
        let features = panel.select(Axis(1), &selected);
        (selected, features)
    }

    #[audited(stage = "target_ranking")]
    fn rank_targets(measurements: &Table, targets: [&Column; 2]) -> [f64; 2] {
        let panel = build_panel(measurements);
        targets.map(|target| importance(&panel, target).sum())
    }

    #[audited(stage = "leakage_check")]
    fn check_leakage(measurements: &Table, quality: &Column) -> f64 {
        concentration(&importance(&build_panel(measurements), quality))
    }

    #[audited]
    fn permutation_score(features: &Table, target: &Column, column: usize) -> f64 {
        error_when_permuted(&baseline(features, target), features, target, column)
    }

    pub fn run(measurements: &Table, quality: &Column, is_good: &Column) -> Outcome {
        let (selected, features) = select_features(measurements, quality);
        checkpoint!("selected", features = selected.len());
        let signal_by_target = rank_targets(measurements, [quality, is_good]);
        let concentration = check_leakage(measurements, quality);
        let error = cross_validate(&features, quality);
        let _s = section!("permutation_importance", stage = "explanation");
        let permuted_errors = (0..SELECTED).map(|column| permutation_score(&features, quality, column)).collect();
        Outcome { selected, signal_by_target, concentration, error, permuted_errors }
    }
}

/// The same, with each result computed once and passed on.
mod fixed {
    use super::*;

    #[audited(stage = "explanation")]
    fn permutation_importance(features: &Table, target: &Column) -> Vec<f64> {
        let model = baseline(features, target);
        (0..SELECTED).map(|column| error_when_permuted(&model, features, target, column)).collect()
    }

    pub fn run(measurements: &Table, quality: &Column, is_good: &Column) -> Outcome {
        let panel = build_panel(measurements);
        let of_quality = importance(&panel, quality);
        let selected = strongest(&of_quality);
        let features = panel.select(Axis(1), &selected);
        Outcome {
            selected,
            signal_by_target: [of_quality.sum(), importance(&panel, is_good).sum()],
            concentration: concentration(&of_quality),
            error: cross_validate(&features, quality),
            permuted_errors: permutation_importance(&features, quality),
        }
    }
}

/// The model against which each permuted column is scored.
#[audited]
fn baseline(features: &Table, target: &Column) -> ElasticNet<f64> {
    fit(features, target)
}

fn main() {
    let is_fixed = std::env::args().any(|argument| argument == "--fixed");
    let _run = section!("training", fixed = is_fixed);
    let wines = linfa_datasets::winequality();
    let quality = wines.targets.mapv(|grade| grade as f64);
    let is_good = quality.mapv(|grade| f64::from(grade >= 7.0));
    let run = if is_fixed { fixed::run } else { as_grown::run };
    let outcome = run(&wines.records, &quality, &is_good);
    println!("strongest columns:       {:?}", &outcome.selected[..8]);
    println!("signal (quality, good):  {:.4?}", outcome.signal_by_target);
    println!("strongest column's share: {:.4}", outcome.concentration);
    println!("cross-validated error:   {:.4}", outcome.error);
    println!("error when permuted:     {:.4?}", &outcome.permuted_errors[..4]);
}
