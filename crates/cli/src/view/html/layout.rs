//! Arranges the blocks of a graph in columns. The browser sizes them, and the page's script draws
//! the arrows.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Slot {
    Block(usize),
    /// A gap that lets the arrows of a block in an earlier column pass between this column's
    /// blocks.
    Lane(usize),
}

#[derive(Debug, PartialEq, Eq)]
pub(super) struct Layout {
    pub columns: Vec<Vec<Slot>>,
    /// The blocks that no arrow touches.
    pub unconnected: Vec<usize>,
}

/// `needs` lists the blocks that each block depends on. A dependency on a later block, which a
/// stage has if it interleaves with others, does not affect the layout.
pub(super) fn arrange(needs: &[Vec<usize>]) -> Layout {
    let earlier = |block: usize| needs[block].iter().copied().filter(move |one| *one < block);
    let (mut level, mut reach) = (vec![0; needs.len()], vec![0; needs.len()]);
    let mut joined = vec![false; needs.len()];
    for (block, followed) in needs.iter().enumerate() {
        level[block] = earlier(block).map(|one| level[one] + 1).max().unwrap_or(0);
        earlier(block).for_each(|one| reach[one] = level[block].max(reach[one]));
        for one in followed {
            (joined[block], joined[*one]) = (true, true);
        }
    }
    let (joined, unconnected): (Vec<usize>, _) = (0..needs.len()).partition(|block| joined[*block]);
    let depth = joined.iter().map(|block| level[*block] + 1).max();
    let mut columns = vec![Vec::new(); depth.unwrap_or(0)];
    for block in joined {
        columns[level[block]].push(Slot::Block(block));
        for column in columns.iter_mut().take(reach[block]).skip(level[block] + 1) {
            column.push(Slot::Lane(block));
        }
    }

    // Each block is sorted by the mean row of its dependencies, which avoids most crossing arrows.
    let mut row = vec![0; needs.len()];
    for column in &mut columns {
        column.sort_by_cached_key(|slot| match *slot {
            Slot::Lane(block) => row[block] * 100,
            Slot::Block(block) => {
                let sum: usize = earlier(block).map(|one| row[one] * 100).sum();
                sum / earlier(block).count().max(1)
            }
        });
        for (position, Slot::Block(block) | Slot::Lane(block)) in column.iter().enumerate() {
            row[*block] = position;
        }
    }
    Layout {
        columns,
        unconnected,
    }
}

#[cfg(test)]
mod tests {
    use super::Slot::{Block, Lane};
    use super::*;

    #[test]
    fn long_arrows_get_a_lane_and_a_cycle_does_no_harm() {
        let needs = [vec![3], vec![], vec![1], vec![0], vec![2, 0], vec![]];
        assert_eq!(
            arrange(&needs),
            Layout {
                columns: vec![
                    vec![Block(0), Block(1)],
                    vec![Lane(0), Block(3), Block(2)],
                    vec![Block(4)]
                ],
                unconnected: vec![5],
            }
        );
    }
}
