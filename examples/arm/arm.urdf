<?xml version="1.0" encoding="utf-8"?>
<!-- A table-top arm laid out like an SO-101: five joints and a jaw. At zero it points along x. -->
<robot name="arm">
  <link name="base"/>
  <link name="shoulder">
    <collision><origin xyz="0 0 0.025"/><geometry><sphere radius="0.03"/></geometry></collision>
  </link>
  <link name="upper_arm">
    <collision>
      <origin xyz="0.07 0 0" rpy="0 1.5708 0"/>
      <geometry><cylinder radius="0.017" length="0.14"/></geometry>
    </collision>
  </link>
  <link name="forearm">
    <collision>
      <origin xyz="0.075 0 0" rpy="0 1.5708 0"/>
      <geometry><cylinder radius="0.015" length="0.15"/></geometry>
    </collision>
  </link>
  <link name="wrist">
    <collision><origin xyz="0.02 0 0"/><geometry><box size="0.04 0.025 0.025"/></geometry></collision>
  </link>
  <link name="hand">
    <collision><origin xyz="0.03 -0.01 0"/><geometry><box size="0.06 0.012 0.02"/></geometry></collision>
    <!-- The cup that it holds. -->
    <collision><origin xyz="0.06 0 0"/><geometry><cylinder radius="0.016" length="0.036"/></geometry></collision>
  </link>
  <link name="jaw">
    <collision><origin xyz="0.02 0 0"/><geometry><box size="0.04 0.006 0.015"/></geometry></collision>
  </link>
  <link name="tip"/>

  <joint name="pan" type="revolute">
    <parent link="base"/><child link="shoulder"/><origin xyz="0 0 0.04"/><axis xyz="0 0 1"/>
    <limit lower="-1.9" upper="1.9" effort="10" velocity="5"/>
  </joint>
  <joint name="lift" type="revolute">
    <parent link="shoulder"/><child link="upper_arm"/><origin xyz="0.02 0 0.05"/><axis xyz="0 1 0"/>
    <limit lower="-2.4" upper="0.2" effort="10" velocity="5"/>
  </joint>
  <joint name="elbow" type="revolute">
    <parent link="upper_arm"/><child link="forearm"/><origin xyz="0.14 0 0"/><axis xyz="0 1 0"/>
    <limit lower="0" upper="2.7" effort="10" velocity="5"/>
  </joint>
  <joint name="flex" type="revolute">
    <parent link="forearm"/><child link="wrist"/><origin xyz="0.15 0 0"/><axis xyz="0 1 0"/>
    <limit lower="-1.7" upper="1.7" effort="10" velocity="5"/>
  </joint>
  <joint name="roll" type="revolute">
    <parent link="wrist"/><child link="hand"/><origin xyz="0.04 0 0"/><axis xyz="1 0 0"/>
    <limit lower="-2.7" upper="2.7" effort="10" velocity="5"/>
  </joint>
  <joint name="gripper" type="revolute">
    <parent link="hand"/><child link="jaw"/><origin xyz="0.015 0.012 0"/><axis xyz="0 0 1"/>
    <limit lower="0" upper="1.2" effort="10" velocity="5"/>
  </joint>
  <joint name="tip_mount" type="fixed">
    <parent link="hand"/><child link="tip"/><origin xyz="0.06 0 0"/>
  </joint>
</robot>
