//! An operator tree as the stacks that flame graph tools read.

use std::borrow::Cow;
use std::collections::BTreeMap;

use super::Tree;

#[derive(Default)]
struct Frame<'a> {
    below: BTreeMap<Cow<'a, str>, usize>,
    own_ns: Option<u64>,
}

/// In the order of the alphabet: the frames of each stack, from its location down to its kernel,
/// and its nanoseconds. Stacks share their starts, so only one is whole at a time.
pub fn folded_stacks<'a>(tree: &Tree<'a>) -> impl Iterator<Item = (Vec<Cow<'a, str>>, u64)> {
    let mut frames = vec![Frame::default()];
    let tops = tree.roots.iter().flat_map(|root| &root.children).map(|&id| &tree.nodes[id]);
    let mut pending: Vec<_> = (tops.chain(tree.shown_unattributed()))
        .map(|node| (enter(&mut frames, 0, node.location.to_string().into()), node))
        .collect();
    while let Some((above, node)) = pending.pop() {
        let frame = enter(&mut frames, above, node.label());
        for (leaf, times) in &node.leaves {
            let kernel = enter(&mut frames, frame, leaf.kernel.into());
            let sum = frames[kernel].own_ns.get_or_insert(0);
            *sum = sum.saturating_add(times.total_ns);
        }
        pending.extend(node.children.iter().map(|&child| (frame, &tree.nodes[child])));
    }

    let (mut stack, mut open) = (Vec::new(), vec![std::mem::take(&mut frames[0].below)]);
    std::iter::from_fn(move || {
        loop {
            let Some((name, id)) = open.last_mut()?.pop_first() else {
                open.pop();
                stack.pop();
                continue;
            };
            stack.push(name);
            open.push(std::mem::take(&mut frames[id].below));
            if let Some(own_ns) = frames[id].own_ns {
                return Some((stack.clone(), own_ns));
            }
        }
    })
}

fn enter<'a>(frames: &mut Vec<Frame<'a>>, above: usize, name: Cow<'a, str>) -> usize {
    let new = frames.len();
    let id = *frames[above].below.entry(name).or_insert(new);
    if id == new {
        frames.push(Frame::default());
    }
    id
}
