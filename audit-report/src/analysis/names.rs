//! Gives each function a name of its own, and no longer than that takes.

use audit_runtime::recording::{Declaration, Function};
use std::collections::HashMap;

/// The name in reports of each of a recording's functions.
pub fn unique(functions: &[Function]) -> Vec<String> {
    let mut names: Vec<_> = functions.iter().map(|function| function.declaration.plain_name()).collect();
    let refinements: [fn(&Declaration, &str, usize) -> String; 3] = [
        // Two traits of one type can have a method of one name.
        |declaration, name, _| {
            if declaration.name.is_none() { declaration.path.replace("::{{closure}}", "") } else { name.to_owned() }
        },
        |declaration, name, _| format!("{name} ({}:{})", declaration.file, declaration.line),
        |_, name, number| format!("{name} #{number}"),
    ];
    for refine in refinements {
        let mut namesakes: HashMap<String, Vec<usize>> = HashMap::new();
        for (id, name) in names.iter().enumerate() {
            namesakes.entry(name.clone()).or_default().push(id);
        }
        for (name, ids) in namesakes.into_iter().filter(|(_, ids)| ids.len() > 1) {
            for (number, id) in (1..).zip(ids) {
                names[id] = refine(&functions[id].declaration, &name, number);
            }
        }
    }
    names
}
