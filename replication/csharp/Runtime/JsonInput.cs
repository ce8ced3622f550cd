namespace Throng
{
    /// <summary>An input that is given by name and as JSON, for programs without a struct for it.</summary>
    public readonly struct JsonInput : IWritable
    {
        /// <summary>Makes an input. A null value gives all defaults.</summary>
        public JsonInput(string name, JsonTree value) => (Name, Value) = (name, value ?? JsonTree.Null);

        /// <inheritdoc/>
        public string Name { get; }

        /// <summary>The value, as the plain encoding has it.</summary>
        public JsonTree Value { get; }

        void IWritable.Write(ValueWriter writer) => writer.SetJson(Value, false);
    }
}
