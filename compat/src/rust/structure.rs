//! States what users rely on beyond signatures: that a `match`, a literal or an `impl` is complete,
//! the numbers of variants, and the defaults of type parameters.

use std::collections::BTreeSet;

use rustdoc_types::{
    Attribute, Enum, GenericBound, GenericParamDefKind, Generics, Id, Item, ItemEnum, StructKind,
    Trait, Type, VariantKind,
};

use super::Api;
use crate::facts::Facts;

pub fn add(facts: &mut Facts, api: &Api, path: &str, item: &Item) {
    let is_exhaustive = !item.attrs.contains(&Attribute::NonExhaustive);
    if let Some(members) = all_members(api, item).filter(|_| is_exhaustive) {
        facts.add(format!("{path} is exactly {members}"));
    }
    match &item.inner {
        ItemEnum::Struct(definition) => add_defaults(facts, api, path, &definition.generics),
        ItemEnum::TypeAlias(alias) => add_defaults(facts, api, path, &alias.generics),
        ItemEnum::Enum(definition) => {
            add_defaults(facts, api, path, &definition.generics);
            add_discriminants(facts, api, path, definition);
        }
        ItemEnum::Trait(definition) => {
            add_defaults(facts, api, path, &definition.generics);
            add_trait(facts, api, path, definition);
        }
        _ => {}
    }
}

/// The fields or variants of an item, if all of them are public.
fn all_members(api: &Api, item: &Item) -> Option<String> {
    let named = |ids: &[Id], has_private: bool| {
        let names = BTreeSet::from_iter(ids.iter().filter_map(|&id| api.item(id)?.name.clone()));
        (!has_private).then(|| format!("{{{}}}", Vec::from_iter(names).join(", ")))
    };
    let tuple = |fields: &[Option<Id>]| {
        fields.iter().all(Option::is_some).then(|| format!("a tuple of {}", fields.len()))
    };
    match &item.inner {
        ItemEnum::Enum(definition) => named(&definition.variants, definition.has_stripped_variants),
        ItemEnum::Struct(definition) => match &definition.kind {
            StructKind::Unit => Some("a unit".to_owned()),
            StructKind::Tuple(fields) => tuple(fields),
            StructKind::Plain { fields, has_stripped_fields } => {
                named(fields, *has_stripped_fields)
            }
        },
        ItemEnum::Variant(variant) => match &variant.kind {
            VariantKind::Plain => Some("a unit".to_owned()),
            VariantKind::Tuple(fields) => tuple(fields),
            VariantKind::Struct { fields, has_stripped_fields } => {
                named(fields, *has_stripped_fields)
            }
        },
        _ => None,
    }
}

/// Users can cast an enum with `as` if no variant has fields.
fn add_discriminants(facts: &mut Facts, api: &Api, path: &str, definition: &Enum) {
    let mut next: i128 = 0;
    let mut numbered = |&id: &Id| {
        let item = api.item(id).filter(|item| !item.attrs.contains(&Attribute::NonExhaustive))?;
        let ItemEnum::Variant(variant) = &item.inner else { return None };
        let given = variant.discriminant.as_ref().and_then(|given| given.value.parse().ok());
        let (name, number) = (item.name.as_ref()?, given.unwrap_or(next));
        next = number + 1;
        (variant.kind == VariantKind::Plain).then(|| format!("{path}::{name} casts to {number}"))
    };
    let lines: Option<Vec<_>> = definition.variants.iter().map(&mut numbered).collect();
    lines.into_iter().flatten().for_each(|line| facts.add(line));
}

fn add_trait(facts: &mut Facts, api: &Api, path: &str, definition: &Trait) {
    if definition.is_dyn_compatible {
        facts.add(format!("{path} is dyn compatible"));
    }
    let is_private = |bound: &GenericBound| match bound {
        GenericBound::TraitBound { trait_, .. } => api.name(trait_.id).is_none(),
        _ => false,
    };
    // Users cannot implement a sealed trait, so it may require more.
    if definition.bounds.iter().any(is_private) {
        return;
    }
    let is_required = |member: &&Item| match &member.inner {
        ItemEnum::Function(function) => !function.has_body,
        ItemEnum::AssocConst { value, .. } => value.is_none(),
        _ => true,
    };
    let required = definition.items.iter().filter_map(|&id| api.item(id)).filter(is_required);
    facts.add_requirements(path, &required.filter_map(|member| member.name.clone()).collect());
}

fn add_defaults(facts: &mut Facts, api: &Api, path: &str, generics: &Generics) {
    for (index, parameter) in generics.params.iter().enumerate() {
        let GenericParamDefKind::Type { default: Some(default), .. } = &parameter.kind else {
            continue;
        };
        let name = match default {
            Type::ResolvedPath(named) => api.name(named.id),
            Type::Primitive(name) => Some(name.clone()),
            _ => None,
        };
        let name = name.as_deref().unwrap_or("an unnamed type");
        facts.add(format!("{path} has parameter {index} default to {name}"));
    }
}
