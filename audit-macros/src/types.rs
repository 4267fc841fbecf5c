//! What can be told of a type from how it is written.

use crate::body::mentions;
use crate::walk;
use syn::{GenericArgument, PathArguments, PathSegment, ReturnType, Type, TypeParamBound, parse_quote};

/// What a function gives back.
pub enum Output {
    Nothing,
    Never,
    Value(Type),
    /// `impl Future` with no bound that a wrapper would lose.
    Future(Type),
    BoxedFuture {
        boxed: Box<Type>,
        output: Type,
    },
}

impl Output {
    pub fn of(output: &ReturnType, is_async: bool) -> Self {
        let ReturnType::Type(_, ty) = output else { return Self::Nothing };
        match bare(ty) {
            Type::Tuple(tuple) if tuple.elems.is_empty() => Self::Nothing,
            Type::Never(_) => Self::Never,
            Type::ImplTrait(opaque) if !is_async => future_output(&opaque.bounds, &["Send", "Sync", "Unpin", "Clone"])
                .map_or(Self::Value((**ty).clone()), Self::Future),
            other => match boxed_future_output(other).filter(|_| !is_async) {
                Some(output) => Self::BoxedFuture { boxed: Box::new(other.clone()), output },
                None => Self::Value((**ty).clone()),
            },
        }
    }
}

/// Without the parentheses and invisible groups around it.
pub fn bare(ty: &Type) -> &Type {
    match ty {
        Type::Group(group) => bare(&group.elem),
        Type::Paren(paren) => bare(&paren.elem),
        ty => ty,
    }
}

pub fn last_segment(ty: &Type) -> Option<&PathSegment> {
    let Type::Path(path) = bare(ty) else { return None };
    path.path.segments.last()
}

fn arguments(segment: &PathSegment) -> impl Iterator<Item = &GenericArgument> {
    let PathArguments::AngleBracketed(arguments) = &segment.arguments else { return None.into_iter().flatten() };
    Some(&arguments.args).into_iter().flatten()
}

fn type_arguments(segment: &PathSegment) -> impl Iterator<Item = &Type> {
    arguments(segment).filter_map(|argument| if let GenericArgument::Type(ty) = argument { Some(ty) } else { None })
}

/// The `T` of `Future<Output = T>`, if all other bounds are among `also`.
fn future_output<'a>(bounds: impl IntoIterator<Item = &'a TypeParamBound>, also: &[&str]) -> Option<Type> {
    let traits = bounds
        .into_iter()
        .filter_map(|bound| if let TypeParamBound::Trait(bound) = bound { bound.path.segments.last() } else { None });
    let rest: Vec<_> = traits.filter(|segment| !also.iter().any(|name| segment.ident == name)).collect();
    let [future] = rest[..] else { return None };
    arguments(future).find_map(|argument| match argument {
        GenericArgument::AssocType(output) if future.ident == "Future" && output.ident == "Output" => {
            Some(output.ty.clone())
        }
        _ => None,
    })
}

fn boxed_future_output(ty: &Type) -> Option<Type> {
    let outer = last_segment(ty)?;
    let inner = type_arguments(outer).next()?;
    // These are the `futures` crate's if they have its lifetime parameter and one type.
    if outer.ident == "BoxFuture" || outer.ident == "LocalBoxFuture" {
        return (arguments(outer).count() == 2 && type_arguments(outer).count() == 1).then(|| inner.clone());
    }
    let boxed = last_segment(inner).filter(|boxed| outer.ident == "Pin" && boxed.ident == "Box")?;
    let Type::TraitObject(object) = bare(type_arguments(boxed).next()?) else { return None };
    let is_send = mentions(&object.bounds, &|name| name == "Send");
    future_output(&object.bounds, if is_send { &["Send", "Sync"] } else { &[] })
}

/// The two sides of a type that is named like a `Result`, as far as they are written out.
pub fn result_sides(ty: &Type) -> Option<(Option<&Type>, Option<&Type>)> {
    let segment = last_segment(ty).filter(|segment| segment.ident == "Result")?;
    let mut sides = type_arguments(segment);
    Some((sides.next(), sides.next()))
}

pub fn has_dyn(ty: &Type) -> bool {
    mentions(ty, &|name| name == "dyn")
}

/// Whether only inference can know all of it.
pub fn is_inferred(ty: &Type) -> bool {
    mentions(ty, &|name| name == "impl") || matches!(bare(ty), Type::Macro(_))
}

/// The type as a body can write it: `Result<impl Read, E>` becomes `Result<_, E>`.
pub fn with_holes(ty: &Type) -> Type {
    let mut ty = if matches!(bare(ty), Type::Macro(_)) { parse_quote!(_) } else { ty.clone() };
    walk::types(&mut ty, |ty| {
        if matches!(ty, Type::ImplTrait(_)) {
            *ty = parse_quote!(_);
        }
        true
    });
    ty
}

pub fn has_mutable_reference(ty: &Type) -> bool {
    let mut is_found = false;
    walk::types(&mut ty.clone(), |ty| {
        is_found |= matches!(ty, Type::Reference(reference) if reference.mutability.is_some());
        // What a callback is handed is not what this function is handed.
        !matches!(ty, Type::FnPtr(_) | Type::ImplTrait(_) | Type::TraitObject(_))
    });
    is_found
}

/// Rules out the common types that have no size to report, which saves compiling the question.
pub fn may_have_dims(ty: &Type) -> bool {
    match bare(ty) {
        Type::Reference(reference) => may_have_dims(&reference.elem),
        ty => !is_plain(ty),
    }
}

/// The same for the question of whether a value is a `Result`.
pub fn is_never_a_result(ty: &Type) -> bool {
    matches!(bare(ty), Type::Reference(_) | Type::Tuple(_) | Type::Array(_)) || is_plain(ty)
}

fn is_plain(ty: &Type) -> bool {
    const PLAIN: [&str; 20] = [
        "u8", "u16", "u32", "u64", "u128", "usize", "i8", "i16", "i32", "i64", "i128", "isize", "f32", "f64", "bool",
        "char", "str", "String", "Path", "Option",
    ];
    last_segment(ty).is_some_and(|segment| PLAIN.iter().any(|name| segment.ident == name))
}
