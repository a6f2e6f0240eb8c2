//! Resolves the names of parsed modules, and builds a program from them.

pub mod body;
mod data;
pub mod shared;

use std::collections::{HashMap, HashSet};

use self::shared::{SharedVariable, Uses};
use crate::code::Code;
use crate::isa::system::Builtin;
use crate::syntax::{self, Declaration, Linkage, Module, StateSpace};
use crate::{Error, Program, Visibility};

/// What a module-level name stands for.
#[derive(Clone, Copy)]
pub enum Symbol {
    Variable(usize, StateSpace),
    Shared(usize),
    Function(usize),
    Builtin(Builtin),
    /// Declared, but defined nowhere. Only using it is an error.
    Unresolved,
}

pub type Symbols<'a> = HashMap<&'a str, Symbol>;

#[derive(Clone, Copy)]
enum Item<'a> {
    Data(&'a Declaration<'a>),
    Function(&'a syntax::Function<'a>),
}

struct Definition<'a> {
    module: usize,
    line: u32,
    name: &'a str,
    visibility: Visibility,
    item: Item<'a>,
}

/// What all function bodies share while they are decoded.
#[derive(Default)]
pub struct Linker<'a> {
    pub functions: Vec<&'a syntax::Function<'a>>,
    shared: Vec<SharedVariable>,
    /// The functions that an indirect call may reach.
    address_taken: HashSet<usize>,
    code: Code,
}

pub fn link(modules: &[Module]) -> Result<Program, Error> {
    let Some(target) = modules.iter().map(|module| module.target).max() else {
        return Err(Error("there is no PTX to link".into()));
    };
    let mut linker = Linker::default();
    let mut tables = vec![Symbols::new(); modules.len()];
    let mut exported = Symbols::new();
    let (mut data, mut homes) = (Vec::new(), Vec::new());
    for Definition { module, name, visibility, item, .. } in prevailing(modules)? {
        let symbol = match item {
            Item::Data(declaration) if declaration.space == StateSpace::Shared => {
                Symbol::Shared(linker.add_shared(declaration, false))
            }
            Item::Data(declaration) => {
                data.push((module, visibility, declaration));
                Symbol::Variable(data.len() - 1, declaration.space)
            }
            Item::Function(function) => {
                homes.push(module);
                linker.functions.push(function);
                Symbol::Function(homes.len() - 1)
            }
        };
        tables[module].insert(name, symbol);
        if visibility != Visibility::Private {
            exported.insert(name, symbol);
        }
    }
    for (module, table) in modules.iter().zip(&mut tables) {
        linker.import(module, &exported, table)?;
    }

    let variables = data.into_iter().map(|(module, visibility, declaration)| {
        data::variable(declaration, visibility, &tables[module], &mut linker.address_taken)
    });
    let variables = variables.collect::<Result<_, _>>()?;
    let mut uses: Vec<Uses> = Vec::new();
    let mut kernels = Vec::new();
    for (index, module) in homes.into_iter().enumerate() {
        let (used, kernel) = body::decode(&mut linker, &tables[module], index)?;
        uses.push(used);
        kernels.extend(kernel.map(|kernel| (index, kernel)));
    }
    for (function, kernel) in &mut kernels {
        let entry = linker.lay_out_shared(*function, &uses, kernel)?;
        linker.code.entries.push(entry);
    }
    let kernels = kernels.into_iter().map(|(_, kernel)| kernel).collect();
    Ok(Program { target, variables, kernels, code: linker.code })
}

/// Every definition, less the weak ones that another overrides.
fn prevailing<'a>(modules: &'a [Module<'a>]) -> Result<Vec<Definition<'a>>, Error> {
    let mut kept: Vec<Definition> = Vec::new();
    let mut places = HashMap::new();
    for (module, contents) in modules.iter().enumerate() {
        let data = contents.variables.iter().filter_map(|(linkage, data)| match *linkage {
            Linkage::Defined(visibility) => {
                Some((data.line, data.name, visibility, Item::Data(data)))
            }
            Linkage::Extern => None,
        });
        let functions =
            contents.functions.iter().map(|f| (f.line, f.name, f.visibility, Item::Function(f)));
        for (line, name, visibility, item) in data.chain(functions) {
            let definition = Definition { module, line, name, visibility, item };
            let owner = (visibility == Visibility::Private).then_some(module);
            let place = *places.entry((owner, name)).or_insert(kept.len());
            match kept.get_mut(place) {
                None => kept.push(definition),
                Some(_) if visibility == Visibility::Weak => {}
                Some(earlier) if earlier.visibility == Visibility::Weak => *earlier = definition,
                Some(Definition { line: first, .. }) => {
                    let message = format!("{name} is already defined, on line {first}");
                    return Err(Error::at(line, message));
                }
            }
        }
    }
    Ok(kept)
}

impl<'a> Linker<'a> {
    /// Adds to `table` the names that `module` mentions and does not itself provide.
    fn import(
        &mut self,
        module: &Module<'a>,
        exported: &Symbols<'a>,
        table: &mut Symbols<'a>,
    ) -> Result<(), Error> {
        for (_, data) in &module.variables {
            table.entry(data.name).or_insert_with(|| match exported.get(data.name) {
                Some(symbol) => *symbol,
                None if data.space == StateSpace::Shared && data.size() == 0 => {
                    Symbol::Shared(self.add_shared(data, true))
                }
                None => Symbol::Unresolved,
            });
        }
        for name in module.functions.iter().map(|f| &f.name).chain(&module.prototypes) {
            let symbol = exported.get(name).copied();
            let symbol = symbol.or_else(|| Builtin::named(name).map(Symbol::Builtin));
            table.entry(name).or_insert(symbol.unwrap_or(Symbol::Unresolved));
        }
        for alias in &module.aliases {
            let symbol = resolve(table, alias.function).map_err(|e| Error::at(alias.line, e))?;
            table.insert(alias.name, symbol);
        }
        Ok(())
    }
}

fn resolve(symbols: &Symbols, name: &str) -> Result<Symbol, String> {
    match symbols.get(name) {
        None => Err(format!("{name} is not declared")),
        Some(Symbol::Unresolved) => Err(format!("unresolved symbol {name}")),
        Some(symbol) => Ok(*symbol),
    }
}
