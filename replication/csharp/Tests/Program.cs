using System;
using System.Globalization;
using System.Linq;
using System.Reflection;
using System.Threading.Tasks;

namespace Throng.Tests
{
    /// <summary>Runs each public static method of the classes whose names end with the argument. Go's tests start it.</summary>
    internal static class Program
    {
        private static int Main(string[] args)
        {
            // Numbers must not follow the player's language.
            var commas = (CultureInfo)CultureInfo.InvariantCulture.Clone();
            (commas.NumberFormat.NumberDecimalSeparator, commas.NumberFormat.NegativeSign) = (",", "~");
            CultureInfo.DefaultThreadCurrentCulture = commas;

            int passed = 0, failed = 0;
            foreach (MethodInfo test in typeof(Program).Assembly.GetTypes()
                .Where(type => type.Name.EndsWith(args[0], StringComparison.Ordinal))
                .SelectMany(type => type.GetMethods(BindingFlags.Public | BindingFlags.Static)))
            {
                try
                {
                    (test.Invoke(null, null) as Task)?.Wait();
                    passed++;
                }
                catch (Exception e)
                {
                    Console.WriteLine($"FAIL {test.DeclaringType.Name}.{test.Name}: {e.InnerException}");
                    failed++;
                }
            }
            Console.WriteLine($"{passed} passed, {failed} failed");
            return passed > 0 && failed == 0 ? 0 : 1;
        }
    }
}
