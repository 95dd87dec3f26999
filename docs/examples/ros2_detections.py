"""Publish the visible targets as ROS 2 vision_msgs/Detection2DArray: ros2_detections.py [HOST]"""

import sys

import rclpy
from rclpy.qos import qos_profile_sensor_data
from vision_msgs.msg import Detection2D, Detection2DArray, ObjectHypothesisWithPose

from edgetrack import Client


def convert_message(message):
    array = Detection2DArray()
    array.header.frame_id = message["camera"]
    array.header.stamp.sec, array.header.stamp.nanosec = divmod(int(message["time"] * 1e9), 10**9)
    for target in message["targets"]:
        if target["box"]:
            x, y, w, h = map(float, target["box"])
            result = ObjectHypothesisWithPose()
            result.hypothesis.class_id = target["label"] or target["name"] or ""
            result.hypothesis.score = float(target["confidence"])
            detection = Detection2D(header=array.header, id=str(target["id"]), results=[result])
            detection.bbox.center.position.x = x + w / 2
            detection.bbox.center.position.y = y + h / 2
            detection.bbox.size_x, detection.bbox.size_y = w, h
            array.detections.append(detection)
    return array


rclpy.init()
node = rclpy.create_node("edgetrack")
publisher = node.create_publisher(Detection2DArray, "detections", qos_profile_sensor_data)
with Client(*rclpy.utilities.remove_ros_args(sys.argv)[1:]) as client:
    while rclpy.ok():
        try:
            if (message := client.receive())["source"] == "ok":
                publisher.publish(convert_message(message))
        except TimeoutError:
            node.get_logger().warning("the daemon is silent", throttle_duration_sec=10)
