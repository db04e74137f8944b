# Keep the whole arm clear, then keep the cup upright, then slow down near the person's hand.
max_step: 0.02
iterations: 10
on_violation: best
edit: {type: spline, control_points: 5}
decoder:
  type: kinematics
  urdf: arm.urdf
  joints: [pan, lift, elbow, flex, roll, gripper]
  tip: tip
  frozen: [gripper]  # Its jaw has a sphere, so it would be steered too, and drop the cup.
  scale: 0.017453292519943295  # The policy speaks degrees.
  rate: 10
  spheres:
    shoulder: [[0, 0, 0.025, 0.03]]
    upper_arm: [[0.02, 0, 0, 0.027], [0.07, 0, 0, 0.031], [0.12, 0, 0, 0.031]]
    forearm: [[0.02, 0, 0, 0.026], [0.055, 0, 0, 0.026], [0.095, 0, 0, 0.026], [0.13, 0, 0, 0.026]]
    wrist: [[0.02, 0, 0, 0.027]]
    hand: [[0.02, -0.004, 0, 0.026], [0.06, 0, 0, 0.025]]
    jaw: [[0.025, 0, 0, 0.02]]
objectives:
  - name: clear
    cost:
      type: clearance
      map: {context: scene}
      spheres: {context: person}
      sphere_velocities: {context: person_velocity}
      radius: 0.015
    tolerance: 0.002
  - name: upright
    cost: {type: upright, max_tilt: 0.25}
    tolerance: 0.02
  - name: slow
    cost:
      type: speed_limit_near
      limit: 0.15
      within: 0.12
      point: {context: hand}
      velocity: {context: hand_velocity}
    tolerance: 0.02
  - name: progress
    cost: {type: goal_distance}
    guide: false
    tolerance: 0.02
