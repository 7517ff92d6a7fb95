// Regular expressions: parsed, compiled to a nondeterministic automaton, and run on all states at once.
// sizes: check 60, full 60000
#include "runtime.h"

enum { Split = 256, Accept, Any, MaxStates = 64 };

@interface State : NSObject {
@public
  int symbol;
  long visited;
  State *next, *other;
}
@end

@implementation State
@end

// Owns the states of one pattern, and breaks their cycles when it goes.
@interface Automaton : NSObject {
  State *states[MaxStates];
  int count;
}
@property(nonatomic) State *start;
@property(nonatomic) long step;
@end

@implementation Automaton
- (State *)stateFor:(int)symbol next:(State *)next other:(State *)other {
  State *state = [State new];
  state->symbol = symbol;
  state->next = next;
  state->other = other;
  return states[count++] = state;
}

- (void)dealloc {
  for (int i = 0; i < count; i++) states[i]->next = states[i]->other = nil;
}
@end

@interface Pattern : NSObject
@property(nonatomic) int kind;
@property(nonatomic) Pattern *left, *right;
@end

@implementation Pattern
+ (instancetype)kind:(int)kind left:(Pattern *)left right:(Pattern *)right {
  Pattern *pattern = [self new];
  pattern.kind = kind;
  pattern.left = left;
  pattern.right = right;
  return pattern;
}

- (State *)compileInto:(Automaton *)automaton then:(State *)next {
  switch (self.kind) {
  case '&':
    return [self.left compileInto:automaton then:[self.right compileInto:automaton then:next]];
  case '|': {
    State *left = [self.left compileInto:automaton then:next];
    return [automaton stateFor:Split next:left other:[self.right compileInto:automaton then:next]];
  }
  case '*': {
    State *loop = [automaton stateFor:Split next:nil other:next];
    loop->next = [self.left compileInto:automaton then:loop];
    return loop;
  }
  default:
    return [automaton stateFor:self.kind == '.' ? Any : self.kind next:next other:nil];
  }
}
@end

static Pattern *parse_choice(const char **text);

static Pattern *parse_repeat(const char **text) {
  char first = *(*text)++;
  Pattern *atom = first == '(' ? parse_choice(text) : [Pattern kind:first left:nil right:nil];
  if (first == '(') ++*text;
  for (; **text == '*'; ++*text) atom = [Pattern kind:'*' left:atom right:nil];
  return atom;
}

static Pattern *parse_choice(const char **text) {
  Pattern *sequence = parse_repeat(text);
  while (**text && **text != '|' && **text != ')')
    sequence = [Pattern kind:'&' left:sequence right:parse_repeat(text)];
  if (**text != '|') return sequence;
  ++*text;
  return [Pattern kind:'|' left:sequence right:parse_choice(text)];
}

@interface StateSet : NSObject {
@public
  State *members[MaxStates];
  int count;
}
@end

@implementation StateSet
@end

static void add_state(StateSet *set, State *state, long step) {
  if (state->visited == step) return;
  state->visited = step;
  if (state->symbol != Split) {
    set->members[set->count++] = state;
    return;
  }
  add_state(set, state->next, step);
  add_state(set, state->other, step);
}

static bool matches(Automaton *automaton, const char *text) {
  StateSet *current = [StateSet new], *following = [StateSet new];
  add_state(current, automaton.start, ++automaton.step);
  for (; *text; text++) {
    long step = ++automaton.step;
    following->count = 0;
    for (int i = 0; i < current->count; i++) {
      State *state = current->members[i];
      if (state->symbol == *text || state->symbol == Any) add_state(following, state->next, step);
    }
    StateSet *used = current;
    current = following;
    following = used;
  }
  for (int i = 0; i < current->count; i++)
    if (current->members[i]->symbol == Accept) return true;
  return false;
}

int main(int argc, char **argv) {
  const char *patterns[] = {"(a|b|c)*abb.*", ".*(ab|ba)*c.c", "(a*b*c)*(a|b).*", ".*a.*b.*ca(a|b)*"};
  unsigned long seed = 23, checksum = 0;
  for (long i = size_argument(argc, argv); i > 0; i--) {
    @autoreleasepool {
      const char *source = patterns[i % 4];
      __attribute__((objc_precise_lifetime)) Automaton *automaton = [Automaton new];
      State *accept = [automaton stateFor:Accept next:nil other:nil];
      automaton.start = [parse_choice(&source) compileInto:automaton then:accept];
      for (int line = 0; line < 4; line++) {
        char text[25] = {0};
        for (int j = 0; j < 24; j++) text[j] = 'a' + next_random(&seed, 3);
        checksum = mix(checksum, matches(automaton, text));
      }
    }
  }
  printf("%lu\n", checksum);
}
