//! Picks one choice for each site so that the edges cost least in all.
//!
//! A tree extractor would be wrong here, since both arms of a branch must agree on the state before it. Each
//! site is a variable and each edge a table of costs; variable elimination solves that exactly, in linear
//! time on graphs as narrow as real control flow.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use smallvec::SmallVec;

/// The most entries that eliminating one variable may compute. Past that it keeps its first choice.
const MAX_TABLE: usize = 1 << 14;

type Scope = SmallVec<[u32; 4]>;

/// A cost for each combination of choices. The last variable changes fastest.
struct Table {
    /// Sorted.
    scope: Scope,
    first: usize,
    alive: bool,
}

#[derive(Default)]
struct Variable {
    width: usize,
    tables: SmallVec<[usize; 6]>,
    /// How many ties it has to others, through live tables.
    degree: usize,
    done: bool,
}

/// A minimization problem. It can be used again.
#[derive(Default)]
pub struct Extractor {
    variables: Vec<Variable>,
    tables: Vec<Table>,
    costs: Vec<f64>,
    constant: f64,
    /// For each eliminated variable: what its best choice depends on, and where those choices start in `best`.
    eliminated: Vec<(u32, Scope, usize)>,
    best: Vec<u8>,
    queue: BinaryHeap<Reverse<(usize, u32)>>,
    /// The answer, by variable.
    pub choices: Vec<usize>,
    /// The answer is proven cheapest.
    pub exact: bool,
}

impl Extractor {
    /// Starts a problem whose variables have these numbers of choices.
    pub fn start(&mut self, widths: impl Iterator<Item = usize>) {
        self.variables.clear();
        self.variables.extend(widths.map(|width| Variable {
            width,
            done: width == 1,
            ..Variable::default()
        }));
        self.choices.clear();
        self.choices.resize(self.variables.len(), 0);
        self.tables.clear();
        self.costs.clear();
        self.best.clear();
        (self.constant, self.exact) = (0.0, true);
    }

    /// Adds a cost that depends on up to two variables. An absent one has the choice 0.
    pub fn add(&mut self, a: Option<u32>, b: Option<u32>, mut cost: impl FnMut(usize, usize) -> f64) {
        let mut scope: Scope =
            a.into_iter().chain(b).filter(|&it| !self.variables[it as usize].done).collect();
        scope.sort_unstable();
        scope.dedup();
        let first = self.costs.len();
        for _ in 0..self.size(&scope) {
            let choice = |variable: Option<u32>| variable.map_or(0, |it| self.choices[it as usize]);
            self.costs.push(cost(choice(a), choice(b)));
            self.advance(&scope);
        }
        self.insert(scope, first);
    }

    /// Fills [`choices`](Self::choices) and returns their cost.
    pub fn solve(&mut self) -> f64 {
        let open = (0..).zip(&self.variables).filter(|(_, variable)| !variable.done);
        self.queue.extend(open.map(|(index, variable)| Reverse((variable.degree, index))));
        while let Some(Reverse((degree, index))) = self.queue.pop() {
            let variable = &self.variables[index as usize];
            if !variable.done && variable.degree == degree {
                self.eliminate(index);
            }
        }
        while let Some((variable, scope, first)) = self.eliminated.pop() {
            self.choices[variable as usize] = self.best[first + self.index(&scope)].into();
        }
        self.constant
    }

    fn size(&self, scope: &[u32]) -> usize {
        scope.iter().fold(1, |size, &it| size.saturating_mul(self.variables[it as usize].width))
    }

    /// The entry for the current choices.
    fn index(&self, scope: &[u32]) -> usize {
        scope
            .iter()
            .fold(0, |index, &it| index * self.variables[it as usize].width + self.choices[it as usize])
    }

    /// Steps the choices to the next entry; after the last they are all 0 again.
    fn advance(&mut self, scope: &[u32]) {
        for &variable in scope.iter().rev() {
            let choice = &mut self.choices[variable as usize];
            *choice += 1;
            if *choice < self.variables[variable as usize].width {
                return;
            }
            *choice = 0;
        }
    }

    /// Takes the costs from `first` on as a table, adding them to a recent one of the same scope if any.
    fn insert(&mut self, scope: Scope, first: usize) {
        let lists = scope.iter().map(|&variable| &self.variables[variable as usize].tables);
        let Some(shortest) = lists.min_by_key(|list| list.len()) else {
            self.constant += self.costs.pop().unwrap_or(0.0);
            return;
        };
        let mut recent = shortest.iter().rev().take(16).map(|&table| &self.tables[table]);
        if let Some(twin) = recent.find(|table| table.alive && table.scope == scope) {
            for offset in 0..self.costs.len() - first {
                self.costs[twin.first + offset] += self.costs[first + offset];
            }
            self.costs.truncate(first);
            return;
        }
        for &index in &scope {
            let variable = &mut self.variables[index as usize];
            variable.tables.push(self.tables.len());
            variable.degree += scope.len() - 1;
        }
        self.tables.push(Table { scope, first, alive: true });
    }

    fn eliminate(&mut self, variable: u32) {
        self.variables[variable as usize].done = true;
        let mut tables = std::mem::take(&mut self.variables[variable as usize].tables);
        tables.retain(|table| std::mem::replace(&mut self.tables[*table].alive, false));
        let mut scope = Scope::new();
        for &table in &tables {
            let others = &self.tables[table].scope;
            for &other in others.iter().filter(|&&other| other != variable) {
                self.variables[other as usize].degree -= others.len() - 1;
                scope.push(other);
            }
        }
        scope.sort_unstable();
        scope.dedup();

        let width = self.variables[variable as usize].width;
        if self.size(&scope).saturating_mul(width) <= MAX_TABLE {
            self.eliminated.push((variable, scope.clone(), self.best.len()));
            self.combine(variable, width, &tables, scope.clone());
        } else {
            self.exact = false;
            for table in tables {
                let rest =
                    self.tables[table].scope.iter().copied().filter(|&other| other != variable).collect();
                self.combine(variable, 1, &[table], rest);
            }
        }
        self.queue.extend(scope.iter().map(|&other| Reverse((self.variables[other as usize].degree, other))));
    }

    /// Makes the table, over `scope`, of the least sum of `tables` among the first `width` choices of `variable`.
    fn combine(&mut self, variable: u32, width: usize, tables: &[usize], scope: Scope) {
        let first = self.costs.len();
        for _ in 0..self.size(&scope) {
            let mut least = (f64::INFINITY, 0);
            for choice in 0..width {
                self.choices[variable as usize] = choice;
                let entry = |table: &Table| self.costs[table.first + self.index(&table.scope)];
                let cost: f64 = tables.iter().map(|&table| entry(&self.tables[table])).sum();
                if cost < least.0 {
                    least = (cost, choice as u8);
                }
            }
            self.costs.push(least.0);
            self.best.push(least.1);
            self.advance(&scope);
        }
        self.choices[variable as usize] = 0;
        self.insert(scope, first);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    type Edge = (u32, u32, [[f64; 3]; 3]);

    fn solve(widths: &[usize], edges: &[Edge]) -> (Extractor, f64) {
        let mut extractor = Extractor::default();
        extractor.start(widths.iter().copied());
        edges.iter().for_each(|&(a, b, costs)| extractor.add(Some(a), Some(b), |a, b| costs[a][b]));
        let cost = extractor.solve();
        (extractor, cost)
    }

    fn total(edges: &[Edge], choices: &[usize]) -> f64 {
        edges.iter().map(|&(a, b, costs)| costs[choices[a as usize]][choices[b as usize]]).sum()
    }

    fn random_costs(random: &mut fastrand::Rng) -> [[f64; 3]; 3] {
        let mut entry =
            |input: bool| if !input && random.u8(..5) == 0 { f64::INFINITY } else { random.u8(..20).into() };
        std::array::from_fn(|a| std::array::from_fn(|b| entry(a + b == 0)))
    }

    #[test]
    fn equals_brute_force_on_any_graph() {
        let mut random = fastrand::Rng::with_seed(2);
        for _ in 0..500 {
            let widths: Vec<usize> = (0..random.usize(1..8)).map(|_| random.usize(1..=3)).collect();
            let count = widths.len() as u32;
            let edge = |_| (random.u32(..count), random.u32(..count), random_costs(&mut random));
            let edges: Vec<Edge> = (0..count * 2).map(edge).collect();
            let decode = |code: usize| -> Vec<usize> {
                widths
                    .iter()
                    .scan(code, |rest, width| Some(std::mem::replace(rest, *rest / width) % width))
                    .collect()
            };
            let least = (0..widths.iter().product())
                .map(|code| total(&edges, &decode(code)))
                .fold(f64::MAX, f64::min);
            let (extractor, cost) = solve(&widths, &edges);
            assert_eq!((cost, total(&edges, &extractor.choices), extractor.exact), (least, least, true));
        }
    }

    #[test]
    fn a_graph_too_wide_is_solved_inexactly_and_says_so() {
        let mut random = fastrand::Rng::with_seed(3);
        let pairs = (0..14).flat_map(|a| (0..a).map(move |b| (a, b)));
        let edges: Vec<Edge> = pairs.map(|(a, b)| (a, b, random_costs(&mut random))).collect();
        let (extractor, cost) = solve(&[3; 14], &edges);
        assert!(!extractor.exact);
        assert_eq!(cost, total(&edges, &extractor.choices));
        assert!(cost <= total(&edges, &[0; 14]));
    }
}
