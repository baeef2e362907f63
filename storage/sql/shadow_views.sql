CREATE VIRTUAL TABLE IF NOT EXISTS temp.profiles USING stackwell(profiles);
CREATE VIRTUAL TABLE IF NOT EXISTS temp.samples USING stackwell(samples);
