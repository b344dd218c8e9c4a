"""From a frame to gaze: detect, place landmarks, find the head's pose, normalise, infer."""
