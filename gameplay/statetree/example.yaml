simulation: sandbox
state_trees:
  guard:
    states:
      on_duty:
        tasks: [{wait: 8s}]
        transitions: [{to: asleep}]
        states:
          yawn: {when: [{chance: 0.1}], tasks: [{wait: 1s}], transitions: [{to: watch}]}
          watch: {tasks: [{wait: [1s, 3s]}], transitions: [{to: yawn}, {to: watch}]}
      asleep:
        transitions: [{on: statetree.wake, to: on_duty}]
templates:
  guard: {traits: {state_tree: {name: guard}}}
spawn:
  - {template: guard, count: 100}
