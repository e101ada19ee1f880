//! The instances that a stage has.

use super::stack::Block;
use crate::eval::{Type, Value};
use crate::stack::address::{BlockAddress, StageAddress};

#[derive(Clone, Debug)]
pub enum Instances {
    /// `for_each` or `enabled` is not known yet.
    Unknown,
    Disabled,
    Single(Instance),
    /// In the order of their keys.
    Keyed(Vec<Instance>),
}

#[derive(Clone, Debug)]
pub struct Instance {
    pub address: StageAddress,
    value: Value,
    key_is_unknown: bool,
    leaving: bool,
}

impl Instance {
    pub(crate) fn new(address: StageAddress, value: Value) -> Self {
        Self {
            address,
            value,
            key_is_unknown: false,
            leaving: false,
        }
    }

    /// An instance that the stack no longer asks for: a dropped key, or `enabled = false`.
    /// `each.value` is unknown, and so is any argument that can no longer be evaluated.
    pub fn bare(address: StageAddress) -> Self {
        Self::with_value(address, Value::unknown())
    }

    /// As [`Instance::bare`], with the `each.value` that the instance last had.
    pub fn with_value(address: StageAddress, value: Value) -> Self {
        Self {
            leaving: true,
            ..Self::new(address, value)
        }
    }

    /// `None` without `for_each`.
    pub fn each_value(&self) -> Option<&Value> {
        self.address.key.as_ref().map(|_| &self.value)
    }

    /// An instance that stands for any instance of `block`, for when the keys are not known.
    pub(crate) fn any(block: &Block, leaving: bool) -> Option<Self> {
        Some(Self {
            key_is_unknown: block.is_keyed(),
            leaving,
            ..Self::new(keyless(block)?, Value::unknown())
        })
    }

    pub fn is_leaving(&self) -> bool {
        self.leaving
    }

    pub(crate) fn id(&self) -> Value {
        if self.key_is_unknown {
            Value::unknown_of(Type::String)
        } else {
            Value::string(self.address.id())
        }
    }

    pub(crate) fn key(&self) -> Value {
        self.address
            .key
            .as_ref()
            .map_or_else(|| Value::unknown_of(Type::String), Value::string)
    }

    pub(crate) fn value(&self) -> Value {
        self.value.clone()
    }
}

/// The address of a stage, with no key.
pub(crate) fn keyless(block: &Block) -> Option<StageAddress> {
    match &block.address {
        BlockAddress::Stage(kind, name) | BlockAddress::Removed(kind, name) => {
            Some(StageAddress::new(*kind, name, None))
        }
        _ => None,
    }
}
