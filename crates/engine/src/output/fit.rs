//! Deciding what to leave out, so that the rest is valid JSON and the small fields survive.

use rquickjs::Result;

use super::item::{Container, Item, Reader, TOO_DEEP, escaped_width, quoted};
use super::{start_within, width};

/// Room for the longest note of what is missing. No part is given less.
pub(super) const MARKER: usize = 48;
/// A smaller share of a large member says too little to be worth the room.
const USEFUL_SHARE: usize = 160;
/// A longer array reads better as its first items, whole, than as a piece of each.
const MAX_SHARED_ITEMS: usize = 8;
/// In an object with too many keys to show, this many are searched for small fields.
const MAX_SCANNED_KEYS: usize = 5000;

/// For each member from the first: the characters that it may take, or `None` to leave it out.
type Plan = Vec<Option<usize>>;

pub(super) struct Fitter<'r, 'js> {
    reader: &'r Reader<'js>,
    path: String,
    pub out: String,
    pub cuts: Vec<String>,
}

impl<'r, 'js> Fitter<'r, 'js> {
    pub fn new(reader: &'r Reader<'js>) -> Self {
        Self { reader, path: String::new(), out: String::new(), cuts: Vec::new() }
    }

    fn note(&mut self, what: &str) {
        let path = start_within(&self.path, 100, |_| 1);
        self.cuts.push(if path.is_empty() { what.to_owned() } else { format!("{what} in {path}") });
    }

    /// `budget` is at least `MARKER`, unless the item fits it whole.
    pub fn write(&mut self, item: &mut Item<'js>, budget: usize) -> Result<()> {
        let fits = self.reader.size(item, budget)?.is_some();
        self.write_known(item, (!fits).then_some(budget))
    }

    fn write_known(&mut self, item: &mut Item<'js>, cut_to: Option<usize>) -> Result<()> {
        match (item, cut_to) {
            (Item::Scalar(json), None) => self.out += json,
            (Item::Text { head, .. }, None) => self.out += &quoted(head),
            (Item::Scalar(digits), Some(budget)) => self.cut_text(digits, digits.len(), budget),
            (Item::Text { head, length }, Some(budget)) => self.cut_text(head, *length, budget),
            (Item::TooDeep, _) => {
                self.out += TOO_DEEP;
                self.note("what is nested too deeply");
            }
            (Item::Container(container), None) => self.container(container, None)?,
            (Item::Container(container), Some(budget)) => {
                let room = budget.saturating_sub(MARKER);
                let plan = match self.share_out(container, room)? {
                    Some(plan) => plan,
                    None => self.take_first(container, room)?,
                };
                self.container(container, Some(plan))?;
            }
        }
        Ok(())
    }

    fn cut_text(&mut self, head: &str, length: usize, budget: usize) {
        let kept = start_within(head, budget.saturating_sub(MARKER), escaped_width);
        let missing = length - width(kept);
        self.out += &quoted(&format!("{kept}… {missing} more characters"));
        self.note(&format!("{missing} of {length} characters"));
    }

    /// With no plan, the container fits whole.
    fn container(&mut self, container: &mut Container<'js>, plan: Option<Plan>) -> Result<()> {
        let (is_array, length) = (container.is_array(), container.length);
        let written = plan.as_ref().map_or(length, |plan| plan.iter().flatten().count());
        let (missing, unit) = (length - written, if is_array { "items" } else { "keys" });
        if missing > 0 {
            self.note(&format!("{missing} of {length} {unit}"));
        }
        self.out.push(if is_array { '[' } else { '{' });
        for (index, member) in container.members.iter_mut().enumerate() {
            let share = plan.as_ref().map(|plan| plan.get(index).copied().flatten());
            if share == Some(None) {
                continue;
            }
            self.out += &member.label;
            let outer = self.path.len();
            if matches!(member.item, Item::Container(_) | Item::TooDeep) || share.is_some() {
                let key = member.label.trim_end_matches(':').trim_matches('"');
                self.path += &if is_array { format!("[{index}]") } else { format!(".{key}") };
            }
            match share.flatten() {
                Some(share) => self.write(&mut member.item, share)?,
                None => self.write_known(&mut member.item, None)?,
            }
            self.path.truncate(outer);
            self.out.push(',');
        }
        if missing > 0 {
            let lead = if is_array { "\"… " } else { "\"…\":\"" };
            self.out += &format!("{lead}{missing} more {unit}\"");
        } else if written > 0 {
            self.out.pop();
        }
        self.out.push(if is_array { ']' } else { '}' });
        Ok(())
    }

    /// Shows every member: the small ones whole, and the others with equal shares of what is left.
    fn share_out(&self, container: &mut Container<'js>, room: usize) -> Result<Option<Plan>> {
        if container.length > if container.is_array() { MAX_SHARED_ITEMS } else { room / 4 } {
            return Ok(None);
        }
        self.reader.member(container, usize::MAX)?;
        let labels: usize = container.members.iter().map(|member| width(&member.label) + 1).sum();
        let Some(mut room) = room.checked_sub(labels) else { return Ok(None) };
        let mut plan: Plan = vec![None; container.members.len()];
        let (mut large, mut threshold) = (plan.len(), 0);
        // Whatever is under the current share is kept whole, which raises the share of the rest.
        while large > 0 && room / large > threshold {
            threshold = room / large;
            for (size, member) in plan.iter_mut().zip(&mut container.members) {
                if size.is_none()
                    && let Some(whole) = self.reader.size(&mut member.item, threshold)?
                {
                    (*size, room, large) = (Some(whole), room - whole, large - 1);
                }
            }
        }
        if large > 0 && threshold < USEFUL_SHARE {
            return Ok(None);
        }
        Ok(Some(plan.into_iter().map(|size| size.or(Some(threshold))).collect()))
    }

    /// Shows an object's small fields, then as many of the first members as fit whole.
    fn take_first(&self, container: &mut Container<'js>, budget: usize) -> Result<Plan> {
        let mut plan = Plan::new();
        let mut room = budget;
        let scanned = if container.is_array() { 0 } else { MAX_SCANNED_KEYS };
        while plan.len() < scanned
            && let Some(member) = self.reader.member(container, plan.len())?
        {
            let size = self.reader.size(&mut member.item, MARKER)?;
            let cost = width(&member.label) + 1 + size.unwrap_or_default();
            let size = size.filter(|_| cost + budget / 2 <= room);
            room -= if size.is_some() { cost } else { 0 };
            plan.push(size);
        }
        let mut index = 0;
        while let Some(member) = self.reader.member(container, index)? {
            plan.resize(plan.len().max(index + 1), None);
            if plan[index].is_none() {
                let Some(left) = room.checked_sub(width(&member.label) + 1) else { break };
                plan[index] = self.reader.size(&mut member.item, left)?;
                let Some(size) = plan[index] else {
                    // Part of one large member is better than much room left empty.
                    plan[index] = (left >= MARKER.max(budget / 3)).then_some(left);
                    break;
                };
                room = left - size;
            }
            index += 1;
        }
        Ok(plan)
    }
}
