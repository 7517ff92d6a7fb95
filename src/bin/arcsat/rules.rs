//! `arcsat rules`.

use std::fmt::Write;

use arcsat::Phase;

use crate::settings::RuleArgs;
use crate::{Result, files};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    rules: RuleArgs,
}

/// The listing is itself a rule file, with the guards in a comment at its end.
pub fn run(args: &Args) -> Result<()> {
    let optimizer = args.rules.build(|builder| builder)?;
    let mut shown = String::new();
    let mut line = |text: std::fmt::Arguments| writeln!(shown, "{text}").unwrap_or_default();
    for phase in [Phase::Tidy, Phase::Place, Phase::Fuse] {
        line(format_args!("phase {}\n", phase.name()));
        for rule in optimizer.rules().filter(|rule| rule.phase == phase) {
            if !rule.reason.is_empty() {
                line(format_args!("; {}", rule.reason));
            }
            let idle =
                if rule.is_available() { "" } else { " ; idle: the runtime lacks one of its operations" };
            line(format_args!("rule {}:{idle}\n  {}\n", rule.name, rule.text));
        }
    }
    line(format_args!("; Guards:"));
    optimizer.guards().iter().for_each(|guard| line(format_args!(";   {}{}", guard.name, guard.about)));
    files::print(shown)
}
