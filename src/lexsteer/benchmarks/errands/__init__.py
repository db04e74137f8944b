"""Blocked errands on real ROS maps: can the search find a way that exists?"""
