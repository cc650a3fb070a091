<!--
  The seven joints of a Fetch arm, with no meshes. The base and torso are fixed, and the fingers
  are part of the hand. Lengths, masses, inertias and limits are those of the Fetch model in
  Gymnasium-Robotics (MIT licence), which OpenAI adapted from Fetch Robotics' own description.
-->
<mujoco model="fetch arm">
  <compiler angle="radian" fusestatic="false"/>
  <option timestep="0.01" integrator="Euler" solver="Newton" iterations="2" ls_iterations="4">
    <flag refsafe="disable"/>
  </option>
  <default>
    <joint armature="1" damping="50"/>
  </default>

  <worldbody>
    <geom name="table" type="plane" pos="1.3 0.75 0.4" size="0.25 0.35 0.1"/>
    <body name="command" mocap="true"/>
    <body name="shoulder" pos="0.7244 0.7441 0.7273">
      <joint axis="0 0 1" range="-1.6056 1.6056"/>
      <inertial mass="2.5587" pos="0.0927 -0.0056 0.0564" quat="-0.1364 0.7624 -0.1562 0.613" diaginertia="0.009 0.0086 0.0041"/>
      <body name="upper arm" pos="0.117 0 0.06">
        <joint axis="0 1 0" range="-1.221 1.518"/>
        <inertial mass="2.6615" pos="0.1432 0.0072 -0.0001" quat="0.4382 0.4382 0.555 0.555" diaginertia="0.0116 0.0112 0.0023"/>
        <body name="upper arm roll" pos="0.219 0 0">
          <joint axis="1 0 0"/>
          <inertial mass="2.3311" pos="0.1165 0.0014 0" quat="-0.0136 0.707 0.0136 0.707" diaginertia="0.0047 0.0045 0.0019"/>
          <body name="forearm" pos="0.133 0 0">
            <joint axis="0 1 0" range="-2.251 2.251"/>
            <inertial mass="2.1299" pos="0.1279 0.0073 0" quat="0.4332 0.4332 0.5589 0.5589" diaginertia="0.0086 0.0084 0.002"/>
            <body name="forearm roll" pos="0.197 0 0">
              <joint axis="1 0 0" armature="2.7538" damping="3.5247" stiffness="10"/>
              <inertial mass="1.6563" pos="0.1097 -0.0266 0" quat="-0.0715 0.7035 0.0715 0.7035" diaginertia="0.0035 0.0031 0.0015"/>
              <body name="wrist" pos="0.1245 0 0">
                <joint axis="0 1 0" range="-2.16 2.16"/>
                <inertial mass="1.725" pos="0.0882 0.0009 -0.0001" quat="0.4895 0.4895 0.5103 0.5103" diaginertia="0.0042 0.0042 0.0018"/>
                <!-- The last link's frame is at the hand. Its inertia is that of the wrist's roll link, the hand and both fingers. -->
                <body name="hand" pos="0.3049 0 0">
                  <joint axis="1 0 0" pos="-0.1664 0 0"/>
                  <inertial mass="9.6529" pos="-0.0246 0 -0.0003" diaginertia="0.2034 0.2126 0.2151"/>
                  <!-- 3 mm past the fingers' ends, since one contact sinks further than their eight corners. -->
                  <geom name="fingertip" type="sphere" pos="0.0295 0 0" size="0.012" margin="0.001"/>
                  <site name="grip" pos="0.02 0 0"/>
                </body>
              </body>
            </body>
          </body>
        </body>
      </body>
    </body>
  </worldbody>

  <equality>
    <!-- The stock weld has solref 0.02 1 for steps of 2 ms; this one moves alike in steps of 10. -->
    <weld body1="command" body2="hand" relpose="0 0 0 1 0 0 0" solimp="0.9 0.95 0.001" solref="0.0322 0.82"/>
  </equality>

  <keyframe>
    <key name="rest" qpos="0.009952 -0.825639 -0.003625 1.443895 0.003059 0.953219 0.00552"/>
  </keyframe>
</mujoco>
