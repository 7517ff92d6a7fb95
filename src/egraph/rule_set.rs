//! The rules that run together on one kind of shape, with the menus that they have produced so far.

use std::sync::{Arc, PoisonError, RwLock};

use hashbrown::HashMap;

use super::menu::Menu;
use super::rule::{Needs, Rule};
use super::saturate::Saturated;
use super::shape::{Shape, Site, SiteFacts};
use crate::runtime::Runtime;

/// Larger shapes hardly ever recur, so their menus are not kept.
const MAX_CACHED_SIZE: usize = 256;
/// Bounds the memory of an optimizer that lives long.
const MAX_CACHED_SHAPES: usize = 1 << 16;

/// The index of a rule among all of an optimizer's.
pub type RuleId = u32;

pub struct RuleSet {
    /// Those that only make room come first.
    pub rules: Vec<(RuleId, Arc<Rule>)>,
    /// What each rule that can improve a shape needs.
    improving: Vec<Needs>,
    /// By [`class_of`].
    open: [Opening; 16],
    menus: RwLock<HashMap<Shape, Arc<Menu>>>,
}

/// When some rule may give a site of a thread an alternative.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Opening {
    Never,
    /// Each such rule takes an operation from after the site, so one must be able to come from every way out.
    FromAfter,
    Always,
}

/// All that a guard can tell about a thread's site at the input's count.
fn class_of(site: Site) -> usize {
    let flags = site.facts & (SiteFacts::MOVABLE | SiteFacts::RETAINED_NEXT);
    usize::from(flags.bits()) | usize::from(site.spare > 0) << 2 | usize::from(site.slack > 0) << 3
}

impl RuleSet {
    pub fn new(all: &[Arc<Rule>], runtime: &Runtime, wanted: impl Fn(&Rule) -> bool) -> Self {
        let mut rules: Vec<_> =
            (0..).zip(all.iter().cloned()).filter(|(_, it)| it.available && wanted(it)).collect();
        rules.sort_by_key(|(_, rule)| rule.improves);
        let improving = rules.iter().filter(|(_, rule)| rule.improves).map(|(_, rule)| rule.needs).collect();
        let open = std::array::from_fn(|class| {
            let facts = SiteFacts::from_bits_retain(class as u16 & 3);
            let site = Site { spare: class as u16 >> 2 & 1, slack: class as u16 >> 3, facts };
            let opening = rules.iter().filter(|(_, rule)| rule.opens(site, runtime));
            let when =
                |rule: &Rule| if rule.ends_in_operation() { Opening::FromAfter } else { Opening::Always };
            opening.map(|(_, rule)| when(rule)).max().unwrap_or(Opening::Never)
        });
        Self { rules, improving, open, menus: RwLock::default() }
    }

    /// Whether a shape that has at most these things may have a cheaper form.
    pub fn may_improve(&self, has: &Needs) -> bool {
        self.improving.iter().any(|needs| needs.are_met(has))
    }

    /// When a thread's site may get an alternative. A thread falls apart at those that cannot.
    pub fn opens(&self, site: Site) -> Opening {
        self.open[class_of(site)]
    }

    /// Every alternative that the rules offer for a shape.
    pub fn menu(&self, shape: &Shape, runtime: &Runtime) -> Arc<Menu> {
        if let Some(menu) = self.menus.read().unwrap_or_else(PoisonError::into_inner).get(shape) {
            return menu.clone();
        }
        let menu = Arc::new(Menu::new(shape, &Saturated::new(shape, self, runtime), runtime));
        let mut menus = self.menus.write().unwrap_or_else(PoisonError::into_inner);
        if shape.edges.len() + shape.ops.len() <= MAX_CACHED_SIZE && menus.len() < MAX_CACHED_SHAPES {
            menus.insert(shape.clone(), menu.clone());
        }
        menu
    }
}
